package folded

import (
	"bufio"
	"bytes"
	"fmt"
)

const maxLine = 64 << 20

// A lineReader ends lines at LF, CR or both. Unlike a bufio.Scanner, it never holds a long line twice.
type lineReader struct {
	in      *bufio.Reader
	number  int // of the last line
	afterCR bool
	joined  []byte
}

// next returns a line that is valid until the next call. The last one comes with io.EOF.
func (r *lineReader) next() ([]byte, error) {
	r.number++
	r.joined = r.joined[:0]
	for {
		if _, err := r.in.Peek(1); err != nil {
			return r.joined, err
		}
		data, _ := r.in.Peek(r.in.Buffered())
		if r.afterCR && data[0] == '\n' {
			r.afterCR = false
			_, _ = r.in.Discard(1)
			continue
		}
		end := lineEnd(data)
		ended := end < len(data)
		r.afterCR = ended && data[end] == '\r'
		_, _ = r.in.Discard(min(end+1, len(data)))
		if ended && len(r.joined) == 0 {
			return data[:end], nil
		}
		if err := r.join(data[:end]); err != nil || ended {
			return r.joined, err
		}
	}
}

// lineEnd searches in pieces, so that a file with only one kind of end is not searched whole for the other.
func lineEnd(data []byte) int {
	const piece = 1024
	for start := 0; start < len(data); start += piece {
		whole := data[start:min(start+piece, len(data))]
		line, _, _ := bytes.Cut(whole, []byte("\n"))
		line, _, _ = bytes.Cut(line, []byte("\r"))
		if len(line) < len(whole) {
			return start + len(line)
		}
	}
	return len(data)
}

func (r *lineReader) join(piece []byte) error {
	const usual = 1 << 20
	switch size := len(r.joined) + len(piece); {
	case size > maxLine:
		return fmt.Errorf("line %d is longer than %d MiB", r.number, maxLine>>20)
	case size > usual && size > cap(r.joined):
		r.joined = append(make([]byte, 0, maxLine), r.joined...) // its pages cost nothing until they are used
	}
	r.joined = append(r.joined, piece...)
	return nil
}
