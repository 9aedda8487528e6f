package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	flushSize   = 60 << 10
	longestLine = 256 << 10
)

// An Answer appends the reply to a line, which includes its line ending if it has one.
type Answer func(out, line []byte) []byte

// A speaker appends replies to a stream of lines.
type speaker interface {
	// line gets each line, or the first part of an overlong one, and rest the other parts.
	line(out, line []byte) []byte
	rest(out, part []byte) []byte
}

func (a Answer) line(out, line []byte) []byte { return a(out, line) }

// rest drops its part, since no request is that long.
func (Answer) rest(out, _ []byte) []byte { return out }

// converse answers each line of in. It writes in bulk while more lines are at hand, and always
// before it waits for one.
func converse(in io.Reader, out io.Writer, s speaker) error {
	lines := bufio.NewReaderSize(in, longestLine)
	var replies []byte // appending to a bufio.Writer's free space would allocate for each reply that overruns it
	for overlong := false; ; {
		line, readErr := lines.ReadSlice('\n')
		if overlong {
			replies = s.rest(replies, line)
		} else if len(line) > 0 {
			replies = s.line(replies, line)
		}
		overlong = errors.Is(readErr, bufio.ErrBufferFull)
		if overlong {
			readErr = nil
		}
		waiting, _ := lines.Peek(lines.Buffered())
		if len(replies) >= flushSize || len(replies) > 0 && bytes.IndexByte(waiting, '\n') < 0 {
			if _, err := out.Write(replies); err != nil {
				return err
			}
			replies = replies[:0]
		}
		if readErr == io.EOF {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// ParseHex reads an address, with or without "0x".
func ParseHex(text []byte) (addr uint64, ok bool) {
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	for _, c := range text {
		digit := c - '0'
		if digit > 9 {
			digit = (c | 0x20) - 'a' + 10
			if digit < 10 || digit > 15 {
				return 0, false
			}
		}
		if addr>>60 != 0 {
			return 0, false
		}
		addr = addr<<4 | uint64(digit)
	}
	return addr, len(text) > 0
}
