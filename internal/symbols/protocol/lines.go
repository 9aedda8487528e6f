package protocol

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

const longestLine = 256 << 10

// An Answer appends the reply to a line, which includes its line ending if it has one.
type Answer func(out, line []byte) []byte

// converse hands onLine each line of in, or the first part of an overlong one, and onRest the other parts. It
// writes in bulk while more lines are at hand, and always before it waits for one.
func converse(in io.Reader, out io.Writer, onLine, onRest func(*replies, []byte)) error {
	ahead := newReadAhead(in)
	defer ahead.close()
	lines := bufio.NewReaderSize(ahead, longestLine)
	r := &replies{writer: bulkWriter{out: out}}
	for overlong := false; r.writer.err == nil; {
		line, err := lines.ReadSlice('\n')
		if overlong {
			onRest(r, line)
		} else if len(line) > 0 {
			onLine(r, line)
		}
		overlong = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !overlong {
			r.flush()
			if err == io.EOF {
				break
			}
			return cmp.Or(r.writer.err, err)
		}
		waiting, _ := lines.Peek(lines.Buffered())
		if bytes.IndexByte(waiting, '\n') < 0 && !ahead.hasLineEnd() {
			r.flush()
		}
	}
	return r.writer.err
}
