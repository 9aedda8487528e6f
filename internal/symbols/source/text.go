package source

import (
	"encoding/binary"
	"strconv"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// AppendText appends a name or a path so that it stays on one line and cannot act on a terminal.
func AppendText(out []byte, text string) []byte {
	if !isPrintable(text) {
		text = terminal.Text(text)
	}
	return append(out, text...)
}

// isPrintable tests eight bytes at a time, since C++ names run to kilobytes.
func isPrintable(text string) bool {
	const each = 0x0101010101010101
	faults := func(word uint64) uint64 { return word | (word - ' '*each) | (word + each) }
	if len(text) < 8 {
		word := uint64(' ' * each)
		for i := range len(text) {
			word = word<<8 | uint64(text[i])
		}
		return faults(word)&(0x80*each) == 0
	}
	// The last word overlaps the one before it, which spares a loop over single bytes.
	bad := faults(binary.LittleEndian.Uint64([]byte(text[len(text)-8:])))
	for i := 0; i+8 < len(text); i += 8 {
		bad |= faults(binary.LittleEndian.Uint64([]byte(text[i : i+8])))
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
