// Package zephyr reads what the Zephyr RTOS prints on its console: the buffer of its profiler, and
// its coredumps. A log is taken as people save it, with prompts, colours, times and other output.
package zephyr

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync"
)

// Only this much of a line is looked at.
const longestLine = 64 << 10

// Pasting may lose the escape byte of a terminal's codes, or spell it out.
var terminalCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\x1b|␛|\^\[|\\x1[bB]|\\033|<ESC>)\[[0-9;?]*[A-Za-z]|\[[0-9;]*[mDJK]|\x00`)
})

// eachLine calls visit with the text of each line that has any, which is valid only during the call.
func eachLine(in io.Reader, visit func(text []byte)) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 2*longestLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			return end + 1, data[:end], nil
		} else if len(data) >= longestLine || atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		text := lines.Bytes()
		if hasCodes(text) {
			text = terminalCodes().ReplaceAll(text, nil)
		}
		if len(text) > 0 {
			visit(text)
		}
	}
	if errors.Is(lines.Err(), io.ErrUnexpectedEOF) { // a compressed log that is cut short
		return nil
	}
	return lines.Err()
}

// hasCodes spares the lines that have only a time in brackets from the regular expression.
func hasCodes(text []byte) bool {
	for rest := text; ; {
		_, after, found := bytes.Cut(rest, []byte("["))
		if !found {
			return bytes.IndexByte(text, 0) >= 0
		}
		rest = bytes.TrimLeft(after, "0123456789;?")
		if len(rest) > 0 && isLetter(rest[0]) {
			return true
		}
	}
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

// indexFold is bytes.Index in any letter case, for a marker in lower case.
func indexFold(text []byte, marker string) int {
	for i := 0; i+len(marker) <= len(text); i++ {
		if text[i]|0x20 == marker[0]|0x20 && bytes.EqualFold(text[i:i+len(marker)], []byte(marker)) {
			return i
		}
	}
	return -1
}
