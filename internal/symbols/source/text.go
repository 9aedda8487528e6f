package source

import (
	"encoding/binary"
	"strconv"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// AppendText appends a name or a path so that it stays on one line and cannot act on a terminal.
func AppendText(out []byte, text string) []byte {
	start := len(out)
	if out = append(out, text...); isPrintable(out[start:]) {
		return out
	}
	return append(out[:start], terminal.Text(text)...)
}

// isPrintable tests eight bytes at a time, since C++ names run to kilobytes.
func isPrintable(text []byte) bool {
	const each = 0x0101010101010101
	var bad uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		bad |= word | (word - ' '*each) | (word + each)
	}
	for _, c := range text {
		bad |= uint64(c | (c - ' ') | (c + 1))
	}
	return bad&(0x80*each) == 0
}

// AppendPosition appends "file:line:column", as far as those are known.
func AppendPosition(out []byte, p dwarf.Position) []byte {
	out = AppendText(out, p.File)
	for _, n := range [...]uint32{p.Line, p.Column} {
		if n == 0 {
			break
		}
		out = strconv.AppendUint(append(out, ':'), uint64(n), 10)
	}
	return out
}
