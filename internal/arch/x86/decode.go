package x86

import (
	"math/bits"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Mode is an arch.Decoder for one word size.
type Mode struct {
	long  bool
	word  int32
	dwarf [16]unwind.Reg // by the hardware's number
}

// The two modes.
var (
	Mode32 = &Mode{word: 4, dwarf: [16]unwind.Reg{0, 1, 2, 3, 4, 5, 6, 7}}
	Mode64 = &Mode{long: true, word: 8, dwarf: [16]unwind.Reg{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}}
)

// Decode implements arch.Decoder.
func (m *Mode) Decode(code []byte, addr uint64, inst *arch.Inst) {
	inst.Reset()
	var w window
	if len(code) > maxLength {
		*(*[maxLength + 1]byte)(w[:]) = [maxLength + 1]byte(code)
	} else {
		copy(w[:], code)
	}
	d := decoder{Mode: m, inst: inst}
	if !d.parse(&w, m.long) || d.length > len(code) {
		inst.Flow = arch.Invalid
		return
	}
	inst.Len, d.next = d.length, addr+uint64(d.length)
	if d.opMap == mapOneByte && (d.moves() || d.usesStack()) {
		return
	}
	if d.opMap == mapOneByte {
		d.oneByteFlow()
	} else if d.opMap == map0F && !d.vector {
		d.twoByteFlow()
	}
	for set := d.writes(m.long); set != 0; set &= set - 1 {
		inst.Clobbers |= 1 << m.dwarf[bits.TrailingZeros16(uint16(set))]
	}
}

type decoder struct {
	*Mode
	encoding
	inst *arch.Inst
	next uint64
}

// wholeWord reports whether the operands are as wide as an address.
func (d *decoder) wholeWord() bool { return d.rex&rexW != 0 || !d.long && !d.narrow }

// simpleAddress reports whether the memory operand is a register plus a displacement.
func (d *decoder) simpleAddress() bool {
	return !d.direct && d.base != noBase && !d.indexed && !d.short && !d.segment
}

// read puts the rm operand in dst.
func (d *decoder) read(dst unwind.Reg) {
	switch {
	case d.direct:
		d.inst.Do(arch.Move, dst, d.dwarf[d.rm], 0)
	case d.simpleAddress():
		d.inst.Do(arch.Load, dst, d.dwarf[d.base], d.disp)
	default:
		d.inst.Do(arch.Move, dst, arch.Unknown, 0)
	}
}

// write puts src in the rm operand.
func (d *decoder) write(src unwind.Reg) {
	if d.direct {
		d.inst.Do(arch.Move, d.dwarf[d.rm], src, 0)
	} else if d.simpleAddress() {
		d.inst.Do(arch.Store, d.dwarf[d.base], src, d.disp)
	}
}

// moves describes the instructions that can carry an address on the stack from place to place.
func (d *decoder) moves() bool {
	if d.opcode&0xf8 == 0xb8 && !d.narrow && d.imm == int64(int32(d.imm)) && (d.imm >= 0 || d.wholeWord()) {
		d.inst.Do(arch.Constant, d.dwarf[d.opcodeRegister()], 0, int32(d.imm))
		return true
	}
	if !d.wholeWord() {
		if !d.direct && (d.opcode == 0x88 || d.opcode == 0x89 || d.opcode == 0xc6 || d.opcode == 0xc7) {
			d.disp &^= d.word - 1 // the word that it is part of
			d.write(arch.Unknown)
		}
		return false
	}
	inst, reg, rm, operation := d.inst, d.dwarf[d.reg], d.dwarf[d.rm], d.reg&7
	immediate := (d.opcode == 0x81 || d.opcode == 0x83) && d.direct
	switch {
	case d.opcode == 0x89:
		d.write(reg)
		inst.Padding = d.direct && reg == rm
	case d.opcode == 0x8b:
		d.read(reg)
	case d.opcode == 0x87:
		d.read(arch.Temp)
		d.write(reg)
		inst.Do(arch.Move, reg, arch.Temp, 0)
	case d.opcode&0xf8 == 0x90 && d.opcodeRegister() != ax:
		other := d.dwarf[d.opcodeRegister()]
		inst.Do(arch.Move, arch.Temp, other, 0)
		inst.Do(arch.Move, other, d.dwarf[ax], 0)
		inst.Do(arch.Move, d.dwarf[ax], arch.Temp, 0)
	case d.opcode == 0x8d && d.simpleAddress():
		inst.Do(arch.Move, reg, d.dwarf[d.base], d.disp)
		inst.Padding = d.reg == d.base && d.disp == 0
	case d.opcode == 0xc7 && operation == 0:
		inst.Do(arch.Constant, arch.Temp, 0, int32(d.imm))
		d.write(arch.Temp)
	case immediate && operation == 0:
		inst.Do(arch.Move, rm, rm, int32(d.imm))
	case immediate && operation == 5:
		inst.Do(arch.Move, rm, rm, -int32(d.imm))
	case immediate && operation == 4 && d.rm == sp && d.imm < 0:
		inst.Aligns = int32(d.imm & -d.imm)
		inst.Clobber(rm)
	case d.opcode == 0x01 && d.direct:
		inst.Append(arch.Effect{Op: arch.Add, Dst: rm, Src: rm, Operand: reg})
	case d.opcode == 0x29 && d.direct:
		inst.Append(arch.Effect{Op: arch.Subtract, Dst: rm, Src: rm, Operand: reg})
	case (d.opcode == 0x39 || d.opcode == 0x3b) && d.direct:
		inst.Do(arch.Compare, reg, rm, 0)
	default:
		return false
	}
	return true
}

func (d *decoder) pushSize() int32 {
	if d.narrow && d.rex&rexW == 0 {
		return 2
	}
	return d.word
}

func (d *decoder) push(src unwind.Reg) {
	if d.pushSize() != d.word {
		src = arch.Unknown
	}
	d.inst.Do(arch.Store, d.dwarf[sp], src, -d.pushSize())
	d.inst.Do(arch.Move, d.dwarf[sp], d.dwarf[sp], -d.pushSize())
}

// pop leaves the word in arch.Temp.
func (d *decoder) pop() {
	if d.pushSize() == d.word {
		d.inst.Do(arch.Load, arch.Temp, d.dwarf[sp], 0)
	} else {
		d.inst.Do(arch.Move, arch.Temp, arch.Unknown, 0)
	}
	d.inst.Do(arch.Move, d.dwarf[sp], d.dwarf[sp], d.pushSize())
}

// usesStack describes the instructions that push or pop, calls aside.
func (d *decoder) usesStack() bool {
	inst, stackPointer, framePointer := d.inst, d.dwarf[sp], d.dwarf[bp]
	switch d.opcode {
	case 0x50, 0x51, 0x52, 0x53, 0x54, 0x55, 0x56, 0x57:
		d.push(d.dwarf[d.opcodeRegister()])
	case 0x58, 0x59, 0x5a, 0x5b, 0x5c, 0x5d, 0x5e, 0x5f:
		d.pop()
		inst.Do(arch.Move, d.dwarf[d.opcodeRegister()], arch.Temp, 0)
	case 0x06, 0x0e, 0x16, 0x1e, 0x68, 0x6a, 0x9c:
		d.push(arch.Unknown)
	case 0x07, 0x17, 0x1f, 0x9d:
		d.pop()
	case 0x60: // pusha
		for i := range int32(8) {
			inst.Do(arch.Store, stackPointer, d.dwarf[i], -(i+1)*d.word)
		}
		inst.Do(arch.Move, stackPointer, stackPointer, -8*d.word)
	case 0x61: // popa
		for i := range int32(8) {
			if i != sp {
				inst.Do(arch.Load, d.dwarf[i], stackPointer, (7-i)*d.word)
			}
		}
		inst.Do(arch.Move, stackPointer, stackPointer, 8*d.word)
	case 0x8f:
		d.pop()
		d.write(arch.Temp)
	case 0xc2, 0xc3:
		d.pop()
		inst.Flow, inst.Through, inst.Pops = arch.Return, arch.Temp, int32(uint16(d.imm))
	case 0xcf: // iret
		inst.Do(arch.Load, arch.Temp, stackPointer, 0)
		inst.Do(arch.Move, stackPointer, stackPointer, 3*d.word)
		inst.Resume(arch.Temp)
	case 0xc8: // enter
		d.push(framePointer)
		inst.Do(arch.Move, framePointer, stackPointer, 0)
		inst.Do(arch.Move, stackPointer, stackPointer, -int32(uint16(d.imm))-int32(d.imm>>16&31)*d.word)
	case 0xc9: // leave
		inst.Do(arch.Move, stackPointer, framePointer, 0)
		d.pop()
		inst.Do(arch.Move, framePointer, arch.Temp, 0)
	case 0xe8:
		if d.imm != 0 {
			return false
		}
		d.push(arch.Unknown) // a call to the next instruction is how code reads the pc
	case 0xff:
		if d.reg&7 != 6 {
			return false
		}
		d.read(arch.Temp)
		d.push(arch.Temp)
	default:
		return false
	}
	return true
}

func (d *decoder) goTo(flow arch.Flow) {
	d.inst.Flow, d.inst.Target = flow, d.next+uint64(d.imm)
	if !d.long {
		d.inst.Target = uint64(uint32(d.inst.Target))
	}
}

func (d *decoder) branch() {
	switch d.opcode & 15 {
	case 4:
		d.goTo(arch.BranchIfEqual)
	case 5:
		d.goTo(arch.BranchIfUnequal)
	default:
		d.goTo(arch.Branch)
	}
}

func (d *decoder) goThrough(flow arch.Flow) {
	d.inst.Flow, d.inst.Indirect = flow, true
	switch {
	case d.direct:
		d.inst.Through = d.dwarf[d.rm]
	case d.absolute && !d.segment && d.long:
		d.inst.Target = d.next + uint64(d.disp)
	case d.absolute && !d.segment:
		d.inst.Target = uint64(uint32(d.disp))
	}
}

func (d *decoder) oneByteFlow() {
	switch d.opcode {
	case 0x90:
		d.inst.Padding = d.rex&rexB == 0 && d.repeat == 0
	case 0xe0, 0xe1, 0xe2, 0xe3:
		d.goTo(arch.Branch)
	case 0xe8:
		d.goTo(arch.Call)
	case 0xe9, 0xeb:
		d.goTo(arch.Jump)
	case 0xc7:
		if d.reg&7 == 7 { // xbegin
			d.goTo(arch.Branch)
		}
	case 0x9a, 0xca, 0xcb, 0xcc, 0xea, 0xf1:
		d.inst.Flow = arch.Stop
	case 0xf4:
		d.inst.Flow, d.inst.Waits = arch.Stop, true
	case 0xff:
		switch d.reg & 7 {
		case 2:
			d.goThrough(arch.Call)
		case 4:
			d.goThrough(arch.Jump)
		case 3, 5:
			d.inst.Flow = arch.Stop
		case 7:
			d.inst.Flow = arch.Invalid
		}
	default:
		if d.opcode&0xf0 == 0x70 {
			d.branch()
		}
	}
}

func (d *decoder) twoByteFlow() {
	switch d.opcode {
	case 0x07, 0x0b, 0x35, 0xb9, 0xff:
		d.inst.Flow = arch.Stop
	case 0x1f:
		d.inst.Padding = true
	case 0xa0, 0xa8:
		d.push(arch.Unknown)
	case 0xa1, 0xa9:
		d.pop()
	default:
		if d.opcode&0xf0 == 0x80 {
			d.branch()
		}
	}
}
