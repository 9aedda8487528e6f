package vm

import (
	"encoding/binary"
	"io"
	"math"
)

// MaxSpan is more than any one table of a runtime holds, so a longer one was read from memory that
// has been reused.
const MaxSpan = 16 << 20

// MaxPeek is the most that [Memory.Peek] returns.
const MaxPeek = 512

// Memory reads a target. What cannot be read is nil, short or zero.
type Memory struct {
	io.ReaderAt
	scratch [MaxPeek]byte
}

// Fill returns the part of data that could be read.
func (m *Memory) Fill(data []byte, addr uint64) []byte {
	if addr > math.MaxInt64-uint64(len(data)) {
		return nil
	}
	n, _ := m.ReadAt(data, int64(addr))
	return data[:n]
}

// Peek returns up to size bytes, which stay valid until the next read.
func (m *Memory) Peek(addr, size uint64) []byte {
	return m.Fill(m.scratch[:min(size, uint64(len(m.scratch)))], addr)
}

// Span returns a copy of all the bytes from start to end.
func (m *Memory) Span(start, end uint64) []byte {
	if start >= end || end-start > MaxSpan {
		return nil
	}
	if data := m.Fill(make([]byte, end-start), start); uint64(len(data)) == end-start {
		return data
	}
	return nil
}

// Bytes is Span in the form in which a sample's copies are read.
func (m *Memory) Bytes(addr uint64, size int) ([]byte, bool) {
	data := m.Span(addr, addr+uint64(size))
	return data, data != nil
}

// Word returns the 64 bits at addr.
func (m *Memory) Word(addr uint64) uint64 { return WordAt(m.Peek(addr, 8), 0) }

// CheckedWord is Word in the form in which a sample's copies are read.
func (m *Memory) CheckedWord(addr uint64) (uint64, bool) {
	data := m.Peek(addr, 8)
	return WordAt(data, 0), len(data) == 8
}

// WordAt returns the 64 bits at an offset in a copy of a structure.
func WordAt(data []byte, offset uint64) uint64 {
	if len(data) < 8 || offset > uint64(len(data)-8) {
		return 0
	}
	return binary.LittleEndian.Uint64(data[offset:])
}
