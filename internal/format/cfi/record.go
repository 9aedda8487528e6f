package cfi

import (
	"bytes"
	"math"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// The pointer encodings of .eh_frame: a format in the low four bits, and what it counts from above.
const (
	encodingWord         = 0x00
	encodingULEB         = 0x01
	encodingUnsigned2    = 0x02
	encodingUnsigned4    = 0x03
	encodingUnsigned8    = 0x04
	encodingSignedWord   = 0x08
	encodingSLEB         = 0x09
	encodingSigned2      = 0x0a
	encodingSigned4      = 0x0b
	encodingSigned8      = 0x0c
	encodingPCRelative   = 0x10
	encodingDataRelative = 0x30
	encodingAligned      = 0x50
	encodingOmit         = 0xff
)

type pointerReader struct {
	wire.Reader
	addr     uint64 // of the reader's first byte
	wordSize int
}

func (p *pointerReader) pointer(encoding uint8) uint64 {
	var base uint64
	switch encoding & 0x70 {
	case 0:
	case encodingPCRelative:
		base = p.addr + p.Pos()
	case encodingDataRelative:
		base = p.addr
	case encodingAligned:
		p.Skip(-(p.addr + p.Pos()) & uint64(p.wordSize-1))
	default:
		p.Fail()
	}
	value := base + p.number(encoding)
	if p.wordSize == 4 {
		return uint64(uint32(value))
	}
	return value
}

func (p *pointerReader) number(encoding uint8) uint64 {
	switch encoding & 0x0f {
	case encodingWord, encodingSignedWord:
		return p.Uint(p.wordSize)
	case encodingULEB:
		return p.ULEB()
	case encodingUnsigned2:
		return uint64(p.U16())
	case encodingUnsigned4:
		return uint64(p.U32())
	case encodingUnsigned8, encodingSigned8:
		return p.U64()
	case encodingSLEB:
		return uint64(p.SLEB())
	case encodingSigned2:
		return uint64(int16(p.U16()))
	case encodingSigned4:
		return uint64(int32(p.U32()))
	}
	p.Fail()
	return 0
}

// A record is a CIE or an FDE whose length and ID have been read.
type record struct {
	body      pointerReader
	next      uint64
	isCIE     bool
	cieOffset uint64
}

func (t *Table) record(offset uint64) (rec record, ok bool) {
	r := wire.At(t.data, offset)
	length, idSize := uint64(r.U32()), 4
	if length == math.MaxUint32 {
		length = r.U64()
		if t.isDebug {
			idSize = 8
		}
	}
	idOffset := r.Pos()
	body := r.Bytes(length)
	if r.Failed() {
		return rec, false
	}
	rec.body, rec.next = pointerReader{wire.NewReader(body), t.addr + idOffset, t.cpu.WordSize}, r.Pos()
	id := rec.body.Uint(idSize)
	if t.isDebug {
		rec.isCIE, rec.cieOffset = id == math.MaxUint64>>(64-8*idSize), id
	} else {
		rec.isCIE, rec.cieOffset = id == 0, idOffset-id
	}
	return rec, !rec.body.Failed()
}

// A cie is what several functions' descriptions share.
type cie struct {
	offset          uint64
	codeAlign       uint64
	dataAlign       int64
	returnColumn    uint64
	pointerEncoding uint8
	hasAugmentation bool
	isSignalFrame   bool
	initial         row
}

func (t *Table) cie(offset uint64) *cie {
	c, seen := t.cies[offset]
	if !seen {
		// Linkers merge equal CIEs, so only a damaged file has this many.
		const maxCached = 4096
		c = t.parseCIE(offset)
		if len(t.cies) < maxCached {
			t.cies[offset] = c
		}
	}
	return c
}

func (t *Table) parseCIE(offset uint64) *cie {
	rec, ok := t.record(offset)
	const maxCIESize = 1024
	if !ok || !rec.isCIE || rec.body.Len() > maxCIESize {
		return nil
	}
	p, c := &rec.body, &cie{offset: offset}
	version, augmentation := p.U8(), p.CString()
	if version >= 4 {
		addressSize := p.U8()
		segmentSize := p.U8()
		if int(addressSize) != t.cpu.WordSize || segmentSize != 0 {
			return nil
		}
	}
	c.codeAlign, c.dataAlign = p.ULEB(), p.SLEB()
	if version == 1 {
		c.returnColumn = uint64(p.U8())
	} else {
		c.returnColumn = p.ULEB()
	}
	if !c.parseAugmentation(augmentation, p) || p.Failed() || c.returnColumn >= numColumns {
		return nil
	}
	m := machine{cie: c, program: *p, origin: t.addr}
	if !m.run(0, math.MaxUint64) {
		return nil
	}
	c.initial = m.row
	return c
}

func (c *cie) parseAugmentation(letters []byte, p *pointerReader) bool {
	letters, c.hasAugmentation = bytes.CutPrefix(letters, []byte("z"))
	var data pointerReader
	if c.hasAugmentation {
		size := p.ULEB()
		data = *p
		p.Skip(size)
	}
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.pointerEncoding = data.U8()
		case 'L':
			data.U8()
		case 'P':
			data.pointer(data.U8())
		case 'S':
			c.isSignalFrame = true
		case 'B', 'G': // arm64's signing key and memory tags
		default:
			return false
		}
	}
	return !data.Failed()
}

// An FDE describes the frames of one function, or of one detached part of it.
type FDE struct {
	Start, End uint64

	table   *Table
	cie     *cie
	program pointerReader
}

func (t *Table) parseFDE(offset uint64) (FDE, bool) {
	rec, ok := t.record(offset)
	if !ok || rec.isCIE {
		return FDE{}, false
	}
	c, p := t.cie(rec.cieOffset), &rec.body
	if c == nil {
		return FDE{}, false
	}
	start, size := p.pointer(c.pointerEncoding), p.number(c.pointerEncoding)
	if c.hasAugmentation {
		p.Skip(p.ULEB())
	}
	// On Thumb the low bit of an address is a flag.
	start &^= t.cpu.NonAddressBits
	return FDE{Start: start, End: start + size, table: t, cie: c, program: *p}, !p.Failed()
}

// IsEmpty reports whether the description says nothing beyond the state on entry.
func (f *FDE) IsEmpty() bool { return len(bytes.TrimLeft(f.program.Rest(), "\x00")) == 0 }
