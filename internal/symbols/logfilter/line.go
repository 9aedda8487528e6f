package logfilter

import (
	"bytes"
	"regexp"
	"sync"
)

var escapeSequence = pattern(`\x1b\[[0-9;:?]*[A-Za-z]`)

// pattern compiles on first use, so that other commands do not pay for it at start-up.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// A line is a line of the log, with the text that a terminal would show of it.
type line struct {
	raw, text []byte
	escapes   [][]int // their extents in raw
}

func newLine(raw []byte) *line {
	l := &line{raw: raw, text: raw}
	if bytes.IndexByte(raw, 0x1b) >= 0 {
		l.escapes, l.text = escapeSequence().FindAllIndex(raw, -1), escapeSequence().ReplaceAll(raw, nil)
	}
	return l
}

// rawIndex returns where a byte of the text is in the raw line.
func (l *line) rawIndex(i int) int {
	for _, escape := range l.escapes {
		if escape[0] <= i {
			i += escape[1] - escape[0]
		}
	}
	return i
}

// appendReplaced appends the line once for each replacement of text[start:end], which is not empty.
// Colour codes in that part move to its end, so that what follows keeps its colour.
func (l *line) appendReplaced(out []byte, start, end int, replacements ...string) []byte {
	start, end = l.rawIndex(start), l.rawIndex(end-1)+1
	for i, replacement := range replacements {
		if i > 0 && !bytes.HasSuffix(l.raw, []byte("\n")) {
			out = append(out, '\n')
		}
		out = append(append(out, l.raw[:start]...), replacement...)
		for _, escape := range l.escapes {
			if start <= escape[0] && escape[0] < end {
				out = append(out, l.raw[escape[0]:escape[1]]...)
			}
		}
		out = append(out, l.raw[end:]...)
	}
	return out
}

// group returns a part of a match, or "".
func (l *line) group(match []int, n int) string {
	if match[2*n] < 0 {
		return ""
	}
	return string(l.text[match[2*n]:match[2*n+1]])
}
