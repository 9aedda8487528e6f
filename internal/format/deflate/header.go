package deflate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
)

func (d *Decoder) readHeader() error {
	const stored, fixedCodes, ownCodes = 0, 1, 2
	header, err := d.input.read(3)
	if err != nil {
		return err
	}
	d.isLast = header&1 != 0
	switch header >> 1 {
	case stored:
		return d.startStored()
	case fixedCodes:
		return d.startFixed()
	case ownCodes:
		return d.readCodes()
	}
	return ErrDamaged
}

func (d *Decoder) startStored() error {
	d.input.align()
	rest := d.input.data[d.input.next:]
	if len(rest) < 4 {
		return io.ErrUnexpectedEOF
	}
	size := binary.LittleEndian.Uint16(rest)
	if size != ^binary.LittleEndian.Uint16(rest[2:]) {
		return ErrDamaged
	}
	d.input.next += 4
	d.unstored = int(size)
	d.block = storedBlock
	return nil
}

// startFixed keeps the last block's tables if it can, since such a block may be only ten bits long.
func (d *Decoder) startFixed() error {
	if d.hasFixedCodes {
		d.block = codedBlock
		return nil
	}
	run := func(length uint8, count int) []uint8 { return bytes.Repeat([]uint8{length}, count) }
	err := d.startCoded(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), run(5, 32))
	d.hasFixedCodes = true
	return err
}

func (d *Decoder) startCoded(symbols, distances []uint8) error {
	d.block = codedBlock
	d.hasFixedCodes = false
	return cmp.Or(d.symbols.build(symbols, symbolMeanings, symbolBits), d.distances.build(distances, distanceMeanings, distanceBits))
}

const mostSymbols, mostDistances = 286, 30

func (d *Decoder) readCodes() error {
	counts, err := d.input.read(14)
	if err != nil {
		return err
	}
	symbols, distances := 257+counts&31, 1+counts>>5&31
	if symbols > mostSymbols || distances > mostDistances {
		return ErrDamaged
	}
	if err := d.readLengthCodes(4 + counts>>10); err != nil {
		return err
	}
	var room [mostSymbols + mostDistances]uint8
	lengths := room[:symbols+distances]
	if err := d.readLengths(lengths); err != nil {
		return err
	}
	return d.startCoded(lengths[:symbols], lengths[symbols:])
}

// readLengthCodes borrows the table of distances for the codes in which the others' lengths are written.
func (d *Decoder) readLengthCodes(count int) error {
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var lengths [len(order)]uint8
	for _, symbol := range order[:count] {
		length, err := d.input.read(3)
		if err != nil {
			return err
		}
		lengths[symbol] = uint8(length)
	}
	return d.distances.build(lengths[:], lengthMeanings, lengthBits)
}

func (d *Decoder) readLengths(lengths []uint8) error {
	for filled := 0; filled < len(lengths); {
		code, value, err := d.input.decode(&d.distances, lengthBits)
		switch {
		case err != nil:
			return err
		case code&isLiteral != 0:
			lengths[filled] = uint8(value)
			filled++
			continue
		case filled+value > len(lengths) || code&repeatsLength != 0 && filled == 0:
			return ErrDamaged
		case code&repeatsLength != 0:
			for i := range value {
				lengths[filled+i] = lengths[filled-1]
			}
		}
		filled += value // of zeros, otherwise
	}
	return nil
}
