package hotspot

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// memory also reads the fields that the JVM describes.
type memory struct{ vm.Memory }

// get reads a field of the structure at addr. A static field's structure is at 0.
func (m *memory) get(addr uint64, f field) uint64 {
	return field{size: f.size, signed: f.signed}.in(m.Peek(addr+f.offset, f.size))
}

func (m *memory) cString(addr uint64) string {
	const longest = 128
	text, _, _ := bytes.Cut(m.Peek(addr, longest), []byte{0})
	return string(text)
}

// A field is a number or a pointer in a structure.
type field struct {
	offset, size uint64
	signed       bool
}

// in returns the field from a copy of its structure.
func (f field) in(data []byte) uint64 {
	if f.offset > uint64(len(data)) || uint64(len(data))-f.offset < f.size {
		return 0
	}
	var word [wordSize]byte
	copy(word[:], data[f.offset:][:f.size])
	value := binary.LittleEndian.Uint64(word[:])
	if unused := 64 - 8*f.size; f.signed {
		return uint64(int64(value<<unused) >> unused)
	}
	return value
}
