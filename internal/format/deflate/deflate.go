// Package deflate inflates a stream (RFC 1951) straight into a buffer that has room for all of it, and only
// as far as it is asked to. Compressed DWARF is the largest fixed cost of naming, and a decoder that serves
// an io.Reader takes about twice as long: it keeps a window of its own, and reads its input a byte at a time.
package deflate

import (
	"encoding/binary"
	"errors"
	"io"
)

// ErrDamaged reports bits that no compressor writes.
var ErrDamaged = errors.New("its compressed data is damaged")

type blockKind uint8

const (
	betweenBlocks blockKind = iota
	storedBlock
	codedBlock
	pastLastBlock
)

// A Decoder is a place in one stream. Its zero value is at the start.
type Decoder struct {
	input   bitReader
	written int

	block    blockKind
	isLast   bool
	unstored int // bytes of a stored block that are left

	symbols, distances table
	hasFixedCodes      bool
}

// Fill writes out from where the last call stopped, until it has at least end bytes, and returns how many it
// has. What lies beyond those may be overwritten. Each call must get the same stream, and out as it was left.
func (d *Decoder) Fill(out []byte, end int, stream []byte) (written int, err error) {
	if len(stream) < d.input.next {
		return d.written, io.ErrUnexpectedEOF
	}
	end = min(end, len(out))
	d.input.data = stream
	for d.written < end && err == nil {
		switch d.block {
		case betweenBlocks:
			err = d.readHeader()
		case storedBlock:
			err = d.copyStored(out)
		case codedBlock:
			err = d.decode(out, end)
		case pastLastBlock:
			err = io.ErrUnexpectedEOF
		}
	}
	d.input.data = nil
	return d.written, err
}

func (d *Decoder) endBlock() {
	d.block = betweenBlocks
	if d.isLast {
		d.block = pastLastBlock
	}
}

func (d *Decoder) copyStored(out []byte) error {
	rest := d.input.data[d.input.next:]
	n := copy(out[d.written:], rest[:min(d.unstored, len(rest))])
	d.written += n
	d.input.next += n
	d.unstored -= n
	switch {
	case d.unstored == 0:
		d.endBlock()
	case d.written < len(out):
		return io.ErrUnexpectedEOF
	}
	return nil
}

const (
	longestMatch = 258
	// outputMargin is the most that one round of decodeFast writes: a match, in whole words.
	outputMargin = longestMatch + 8
)

func (d *Decoder) decode(out []byte, end int) error {
	d.decodeFast(out, min(end, len(out)-outputMargin))
	if d.written >= end {
		return nil
	}
	return d.decodeOne(out)
}

// decodeFast stops before anything but a literal or a sound match, and short of the ends of both buffers.
func (d *Decoder) decodeFast(out []byte, end int) {
	data, next, bits, count := d.input.data, d.input.next, d.input.bits, d.input.count
	written := d.written
	for written < end && next+8 <= len(data) {
		bits |= binary.LittleEndian.Uint64(data[next:next+8]) << (count & 63)
		next += int(63-count) >> 3
		count |= 56
		symbol := d.symbols[bits&(1<<symbolBits-1)]
		if symbol&isLiteral != 0 {
			for range 3 {
				out[written] = byte(symbol.base())
				written++
				bits >>= symbol.width()
				count -= symbol.width()
				symbol = d.symbols[bits&(1<<symbolBits-1)]
				if symbol&isLiteral == 0 {
					break
				}
			}
			continue
		}
		if symbol&isRange == 0 {
			symbol = d.symbols.follow(symbol, bits, symbolBits)
			if symbol&isLiteral != 0 {
				out[written] = byte(symbol.base())
				written++
				bits >>= symbol.width()
				count -= symbol.width()
				continue
			}
			if symbol&isRange == 0 {
				break
			}
		}
		rest := bits >> symbol.width()
		far := d.distances.follow(d.distances[rest&(1<<distanceBits-1)], rest, distanceBits)
		length, distance := symbol.value(bits), far.value(rest)
		if far&isRange == 0 || distance > written {
			break
		}
		bits = rest >> far.width()
		count -= symbol.width() + far.width()
		from := written - distance
		if distance >= 16 && length <= 16 {
			*(*[16]byte)(out[written : written+16]) = [16]byte(out[from : from+16])
		} else {
			repeat(out[from:written+length+8], distance, length)
		}
		written += length
	}
	d.input.next, d.input.bits, d.input.count = next, bits, count
	d.written = written
}

// repeat continues the first bytes of text, which must have a word to spare.
func repeat(text []byte, distance, length int) {
	if distance < 8 {
		for i := range length {
			text[distance+i] = text[i]
		}
		return
	}
	for i := 0; i < length; i += 8 {
		binary.LittleEndian.PutUint64(text[distance+i:], binary.LittleEndian.Uint64(text[i:]))
	}
}

// decodeOne takes one symbol with every check.
func (d *Decoder) decodeOne(out []byte) error {
	symbol, length, err := d.input.decode(&d.symbols, symbolBits)
	switch {
	case err != nil:
		return err
	case symbol&isEnd != 0:
		d.endBlock()
		return nil
	case symbol&isLiteral != 0:
		out[d.written] = byte(symbol.base())
		d.written++
		return nil
	}
	_, distance, err := d.input.decode(&d.distances, distanceBits)
	if err != nil {
		return err
	}
	if distance > d.written {
		return ErrDamaged
	}
	for range min(length, len(out)-d.written) {
		out[d.written] = out[d.written-distance]
		d.written++
	}
	return nil
}
