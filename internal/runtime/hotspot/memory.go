package hotspot

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
)

// No table of one method is this large, so a longer one was read from memory that has been reused.
const maxTableSize = 16 << 20

// memory reads the target. What cannot be read is nil, zero or empty.
type memory struct {
	io.ReaderAt
	scratch [512]byte
}

func (m *memory) fill(data []byte, addr uint64) []byte {
	if addr > math.MaxInt64-uint64(len(data)) {
		return nil
	}
	n, _ := m.ReadAt(data, int64(addr))
	return data[:n]
}

// peek returns up to size bytes, which stay valid until the next read.
func (m *memory) peek(addr, size uint64) []byte {
	return m.fill(m.scratch[:min(size, uint64(len(m.scratch)))], addr)
}

// span returns a copy of all the bytes from start to end.
func (m *memory) span(start, end uint64) []byte {
	if start >= end || end-start > maxTableSize {
		return nil
	}
	if data := m.fill(make([]byte, end-start), start); uint64(len(data)) == end-start {
		return data
	}
	return nil
}

func (m *memory) word(addr uint64) uint64 { return m.get(addr, field{size: wordSize}) }

// get reads a field of the structure at addr. A static field's structure is at 0.
func (m *memory) get(addr uint64, f field) uint64 {
	return field{size: f.size, signed: f.signed}.in(m.peek(addr+f.offset, f.size))
}

func (m *memory) cString(addr uint64) string {
	const longest = 128
	text, _, _ := bytes.Cut(m.peek(addr, longest), []byte{0})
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

func wordAt(data []byte, offset uint64) uint64 { return field{offset: offset, size: wordSize}.in(data) }
