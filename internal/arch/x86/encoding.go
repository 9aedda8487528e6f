// Package x86 decodes 32-bit and 64-bit x86 instructions, as far as following a stack frame needs.
package x86

import "encoding/binary"

// What follows each opcode:
//
//	.  nothing            m  ModRM              x  invalid
//	b  8-bit immediate    B  ModRM, then b      i  invalid in 64-bit mode, else nothing
//	z  16 or 32 bits      Z  ModRM, then z      I  invalid in 64-bit mode, else b
//	w  16 bits            v  16, 32 or 64 bits  j  a branch's offset
//	o  an address         e  24 bits            f  a far pointer
//	t  ModRM, then b or z if it is a test       r  ModRM that can only name registers
//	p  this is a prefix
const (
	oneByteOperands = "" +
		"mmmmbziimmmmbzi." + "mmmmbziimmmmbzii" + "mmmmbzpimmmmbzpi" + "mmmmbzpimmmmbzpi" +
		"................" + "................" + "iimmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..bi." + "mmmmIIx.mmmmmmmm" + "bbbbbbbbjjfb...." + "p.pp..tt......mm"
	twoByteOperands = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "rrrrxxxxmmmmmmmm" + "......x..x.xxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"jjjjjjjjjjjjjjjj" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

// The opcode maps, numbered as VEX, EVEX and XOP number them.
const (
	mapOneByte = 0
	map0F      = 1
	map0F38    = 2
	map0F3A    = 3
	mapHalf    = 5 // AVX512-FP16
	mapHalf2   = 6
	mapXOP8    = 8
	mapXOP9    = 9
	mapXOPA    = 10
)

const (
	rexB = 1 << iota
	rexX
	rexR
	rexW

	maxLength = 15
	noBase    = 0xff
)

// A window holds an instruction with enough zeros after it that no field can lie beyond the end.
type window [32]byte

// An encoding is the fields of one instruction. Registers have the hardware's numbers.
type encoding struct {
	length   int
	opMap    byte
	opcode   byte
	rex      byte
	repeat   byte // the last F2 or F3 prefix
	narrow   bool // the operand-size prefix
	short    bool // the address-size prefix
	segment  bool // FS or GS
	vector   bool // VEX, EVEX or XOP
	extra    byte // the register that a vector prefix names
	reg, rm  byte
	direct   bool // rm is a register, not memory
	base     byte // of a memory operand, or noBase
	indexed  bool
	absolute bool // the displacement is the address; in 64-bit mode, from the next instruction
	disp     int32
	imm      int64
}

// parse reports whether the bytes are an instruction.
func (e *encoding) parse(w *window, long bool) bool {
	at := e.parsePrefixes(w, long)
	first, second := w[at], w[at+1]
	var operands byte
	switch {
	case first == 0x0f:
		at, operands = e.parseEscape(w, at+1)
	// In 32-bit mode these are also old instructions, which cannot have a register operand.
	case (first == 0xc4 || first == 0xc5 || first == 0x62) && (long || second >= 0xc0), first == 0x8f && second&0x1f >= mapXOP8:
		at, operands = e.parseVector(w, at, long)
	default:
		e.opcode, operands = first, oneByteOperands[first]
		at++
	}
	switch operands {
	case 'x', 'p':
		return false
	case 'i', 'I', 'f':
		if long {
			return false
		}
	case 'm', 'B', 'Z', 't', 'r', 'W', 'D':
		at = e.parseModRM(w, at, long, operands == 'r')
	}
	size := e.immediateSize(operands, long)
	e.length = at + size
	if e.length > maxLength {
		return false
	}
	if size > 0 {
		unused := 64 - 8*size
		e.imm = int64(binary.LittleEndian.Uint64(w[at:])) << unused >> unused
	}
	return true
}

func (e *encoding) parsePrefixes(w *window, long bool) int {
	for at := range maxLength {
		b := w[at]
		if long && b&0xf0 == 0x40 {
			e.rex = b
			continue
		}
		if oneByteOperands[b] != 'p' {
			return at
		}
		e.rex = 0 // it counts only just before the opcode
		switch b {
		case 0x66:
			e.narrow = true
		case 0x67:
			e.short = true
		case 0x64, 0x65:
			e.segment = true
		case 0xf2, 0xf3:
			e.repeat = b
		}
	}
	return maxLength
}

func (e *encoding) parseEscape(w *window, at int) (next int, operands byte) {
	switch w[at] {
	case 0x38:
		e.opMap, e.opcode = map0F38, w[at+1]
		return at + 2, 'm'
	case 0x3a:
		e.opMap, e.opcode = map0F3A, w[at+1]
		return at + 2, 'B'
	}
	e.opMap, e.opcode = map0F, w[at]
	if e.opcode == 0x78 && (e.narrow || e.repeat == 0xf2) {
		return at + 1, 'W' // extrq and insertq have two 8-bit immediates
	}
	return at + 1, twoByteOperands[e.opcode]
}

func (e *encoding) parseVector(w *window, at int, long bool) (next int, operands byte) {
	kind, first, last := w[at], w[at+1], w[at+2]
	e.vector, e.rex = true, ^first>>5
	switch kind {
	case 0xc5:
		e.opMap, e.rex, last = map0F, e.rex&rexR, first
		at += 2
	case 0x62:
		e.opMap = first & 0x0f
		at += 4
	default:
		e.opMap = first & 0x1f
		at += 3
	}
	e.extra, e.opcode = ^last>>3&15, w[at]
	e.narrow, e.repeat = last&3 == 1, [4]byte{2: 0xf3, 3: 0xf2}[last&3]
	if !long {
		e.rex, e.extra = 0, e.extra&7
	}
	switch {
	case kind == 0x8f && e.opMap == mapXOPA:
		operands = 'D'
	case kind == 0x8f && e.opMap == mapXOP8, e.opMap == map0F3A, e.opMap == map0F && twoByteOperands[e.opcode] == 'B':
		operands = 'B'
	case e.opMap == map0F && e.opcode == 0x77:
		operands = '.' // vzeroupper
	case e.opMap == map0F, e.opMap == map0F38, kind == 0x8f && e.opMap == mapXOP9,
		kind == 0x62 && (e.opMap == mapHalf || e.opMap == mapHalf2):
		operands = 'm'
	default:
		operands = 'x'
	}
	return at + 1, operands
}

func (e *encoding) parseModRM(w *window, at int, long, registersOnly bool) int {
	mod, rm := w[at]>>6, w[at]&7
	e.reg, e.rm = w[at]>>3&7|e.rex&rexR<<1, rm|e.rex&rexB<<3
	at++
	e.direct = mod == 3 || registersOnly
	if e.direct {
		return at
	}
	if e.short && !long {
		e.base = noBase
		if mod == 0 && rm == 6 {
			return at + 2
		}
		return at + int(mod)
	}
	e.base, e.absolute = e.rm, mod == 0 && rm == 5
	if rm == 4 {
		rm, e.indexed = w[at]&7, w[at]>>3&7 != 4 || e.rex&rexX != 0
		e.base = rm | e.rex&rexB<<3
		at++
	}
	if mod == 0 && rm == 5 {
		e.base, mod = noBase, 2
	}
	switch mod {
	case 1:
		e.disp = int32(int8(w[at]))
		at++
	case 2:
		e.disp = int32(binary.LittleEndian.Uint32(w[at:]))
		at += 4
	}
	return at
}

func (e *encoding) immediateSize(operands byte, long bool) int {
	full := 4
	if e.narrow && e.rex&rexW == 0 {
		full = 2
	}
	switch operands {
	case 'b', 'B', 'I':
		return 1
	case 'w', 'W':
		return 2
	case 'e':
		return 3
	case 'D':
		return 4
	case 'z', 'Z':
		return full
	case 'f':
		return full + 2
	case 'j':
		if long {
			return 4
		}
		return full
	case 'v':
		if e.rex&rexW != 0 {
			return 8
		}
		return full
	case 'o':
		size := 4
		if long {
			size = 8
		}
		if e.short {
			size /= 2
		}
		return size
	case 't':
		if e.reg&7 >= 2 {
			return 0
		} else if e.opcode == 0xf6 {
			return 1
		}
		return full
	}
	return 0
}
