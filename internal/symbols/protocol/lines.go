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

// A Speaker appends what it has to say to a stream of lines.
type Speaker interface {
	// Answer gets each line, or the first part of an overlong one, and Rest the other parts.
	Answer(out, line []byte) []byte
	Rest(out, part []byte) []byte
	// Finish appends the replies that were held back, since no more lines are at hand.
	Finish(out []byte) []byte
}

// Converse answers each line of in. It writes in bulk while more lines are at hand, and always
// before it waits for one.
func Converse(in io.Reader, out io.Writer, speaker Speaker) error {
	answer, rest := speaker.Answer, speaker.Rest
	lines := bufio.NewReaderSize(in, longestLine)
	var pending []byte
	for next := answer; ; {
		line, readErr := lines.ReadSlice('\n')
		if len(line) > 0 {
			pending = next(pending, line)
		}
		if next = answer; errors.Is(readErr, bufio.ErrBufferFull) {
			next, readErr = rest, nil
		}
		waiting, _ := lines.Peek(lines.Buffered())
		idle := bytes.IndexByte(waiting, '\n') < 0
		if idle {
			pending = speaker.Finish(pending)
		}
		if len(pending) >= flushSize || len(pending) > 0 && idle {
			if _, err := out.Write(pending); err != nil {
				return err
			}
			pending = pending[:0]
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
			if digit = (c | 0x20) - 'a' + 10; digit < 10 || digit > 15 {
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
