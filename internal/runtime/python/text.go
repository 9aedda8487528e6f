package python

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/plan"
)

// The bits of a string's state, from stringKindBit.
const (
	stringWidth     = 7
	stringIsCompact = 8
	stringIsASCII   = 16
)

// A text is the characters of a string, as far as one copy holds them.
type text struct {
	data   []byte
	width  uint64 // of a character; 0 if the string could not be read
	length uint64
}

// textAt reads a string with a function that gives the size bytes at an address.
func (l *layout) textAt(addr uint64, read func(addr uint64, size int) ([]byte, bool)) text {
	header, ok := read(addr+uint64(l.stringLength), l.stringHeaderSize())
	state := wordAt(header, l.stringState-l.stringLength) >> l.stringKindBit
	t := text{width: state & stringWidth, length: wordAt(header, 0)}
	if !ok || state&stringIsCompact == 0 || t.width != 1 && t.width != 2 && t.width != 4 {
		return text{}
	}
	start := l.wideData
	if state&stringIsASCII != 0 {
		start = l.asciiData
	}
	if t.length != 0 {
		t.data, ok = read(addr+uint64(start), int(min(t.length*t.width, plan.MaxCopy)))
	}
	if !ok {
		return text{}
	}
	return t
}

func (t text) equals(other text) bool {
	return t.width == other.width && t.length == other.length && bytes.Equal(t.data, other.data)
}

func (t text) clone() text {
	t.data = bytes.Clone(t.data)
	return t
}

// String ends with an ellipsis if there was more.
func (t text) String() string {
	var out strings.Builder
	for rest := t.data; t.width != 0 && uint64(len(rest)) >= t.width; rest = rest[t.width:] {
		var character [4]byte
		copy(character[:], rest[:t.width])
		out.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	if uint64(len(t.data)) < t.length*t.width {
		out.WriteRune('…')
	}
	return out.String()
}
