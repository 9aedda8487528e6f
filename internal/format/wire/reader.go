// Package wire reads little-endian values from untrusted bytes.
package wire

import (
	"bytes"
	"encoding/binary"
)

// A Reader is a position in a byte slice. A read past the end gives zero and marks the reader as
// failed, so a parser can read a whole record and check once.
type Reader struct {
	data   []byte
	pos    int
	failed bool
}

// NewReader returns a reader at the start of data.
func NewReader(data []byte) Reader { return Reader{data: data} }

// At returns a reader at an offset in data, which has failed if that lies beyond the end.
func At(data []byte, offset uint64) Reader {
	r := Reader{data: data}
	r.Skip(offset)
	return r
}

// Failed reports whether any read went past the end.
func (r *Reader) Failed() bool { return r.failed }

// Fail marks the data as malformed and moves to its end.
func (r *Reader) Fail() { r.failed, r.pos = true, len(r.data) }

// Pos returns the offset of the next byte.
func (r *Reader) Pos() uint64 { return uint64(r.pos) }

// Len returns how many bytes are left.
func (r *Reader) Len() int { return len(r.data) - r.pos }

// Rest returns the bytes that are left, without consuming them.
func (r *Reader) Rest() []byte { return r.data[r.pos:] }

// Skip moves past n bytes.
func (r *Reader) Skip(n uint64) {
	if n > uint64(r.Len()) {
		r.Fail()
		return
	}
	r.pos += int(n)
}

// Bytes returns the next n bytes without copying them, or nil.
func (r *Reader) Bytes(n uint64) []byte {
	if n > uint64(r.Len()) {
		r.Fail()
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos : r.pos]
}

// U8 reads a byte.
func (r *Reader) U8() uint8 {
	if r.pos >= len(r.data) {
		r.failed = true
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

// U16 reads a 16-bit value.
func (r *Reader) U16() uint16 {
	if b := r.Bytes(2); b != nil {
		return binary.LittleEndian.Uint16(b)
	}
	return 0
}

// U32 reads a 32-bit value.
func (r *Reader) U32() uint32 {
	if b := r.Bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// U64 reads a 64-bit value.
func (r *Reader) U64() uint64 {
	if b := r.Bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Uint reads a value of 1 to 8 bytes, such as a word of the target.
func (r *Reader) Uint(size int) uint64 {
	switch {
	case size == 8:
		return r.U64()
	case size == 4:
		return uint64(r.U32())
	case size < 1 || size > 8:
		r.Fail()
		return 0
	}
	var value uint64
	for i, b := range r.Bytes(uint64(size)) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// ULEB reads an unsigned LEB128 number. Bits beyond 64 are dropped.
func (r *Reader) ULEB() uint64 {
	var value uint64
	for shift := uint(0); ; shift += 7 {
		b := r.U8()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
}

// SLEB reads a signed LEB128 number.
func (r *Reader) SLEB() int64 {
	start := r.pos
	value := int64(r.ULEB())
	if bits := 7 * (r.pos - start); 0 < bits && bits < 64 {
		return value << (64 - bits) >> (64 - bits)
	}
	return value
}

// CString returns the bytes up to the next NUL without copying them, and moves past it.
func (r *Reader) CString() []byte {
	n := bytes.IndexByte(r.Rest(), 0)
	if n < 0 {
		r.Fail()
		return nil
	}
	return r.Bytes(uint64(n) + 1)[:n:n]
}

// Slice returns size bytes of data at an offset, or nil if they are not all there.
func Slice(data []byte, offset, size uint64) []byte {
	r := At(data, offset)
	b := r.Bytes(size)
	if !r.failed {
		return b
	}
	return nil
}

// CStringAt returns the NUL-terminated bytes at an offset in a string table, or nil. It cuts what is longer than
// any name that is shown, or each string of a table with no NUL would take a search of all of it.
func CStringAt(table []byte, offset uint64) []byte {
	const longest = 128 << 10
	r := At(table, offset)
	rest := r.Rest()
	if n := bytes.IndexByte(rest[:min(len(rest), longest)], 0); n >= 0 {
		return rest[:n:n]
	}
	if len(rest) > longest {
		return rest[:longest:longest]
	}
	return nil
}
