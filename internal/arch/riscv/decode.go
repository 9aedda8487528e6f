package riscv

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

type decoder struct {
	arch.Word
	inst *arch.Inst
	addr uint64
	word int32
}

// Decode implements arch.CPU.
func (c *CPU) Decode(code []byte, addr uint64, inst *arch.Inst) {
	inst.Reset()
	d := decoder{inst: inst, addr: addr, word: c.word}
	switch {
	case len(code) < 2 || addr%2 != 0:
		inst.Flow = arch.Invalid
	case code[0]&3 != 3:
		d.Word, inst.Len = arch.Word(binary.LittleEndian.Uint16(code)), 2
		d.compressed()
	case len(code) < 4 || code[0]&0x1f == 0x1f:
		inst.Len, inst.Flow = 2, arch.Invalid
	default:
		d.Word, inst.Len = word(code, 0), 4
		d.full(code[4:])
	}
}

// reg returns the register in the field that starts at a bit. The zero register is Unknown, which
// can be written to no effect.
func (d decoder) reg(low int) unwind.Reg {
	if reg := unwind.Reg(d.Bits(low+4, low)); reg != Zero {
		return reg
	}
	return arch.Unknown
}

// The major opcodes.
const (
	opLoad      = 0x03
	opLoadFloat = 0x07
	opFence     = 0x0f
	opImmediate = 0x13
	opAUIPC     = 0x17
	opImmWord   = 0x1b
	opStore     = 0x23
	opSaveFloat = 0x27
	opRegister  = 0x33
	opLUI       = 0x37
	opFloat     = 0x53
	opVector    = 0x57
	opBranch    = 0x63
	opJALR      = 0x67
	opJAL       = 0x6f
	opSystem    = 0x73
)

// full describes only the stores of whole registers: no compiler overwrites part of a saved one.
func (d decoder) full(rest []byte) {
	inst, rd, rs1, rs2 := d.inst, d.reg(7), d.reg(15), d.reg(20)
	opcode, function, imm := d.Bits(6, 0), d.Bits(14, 12), d.Signed(31, 20)
	wholeWord := 1<<function == d.word
	switch {
	case opcode == opImmediate && function == 0:
		d.addImmediate(rd, rs1, imm)
	case opcode == opImmWord && function == 0:
		d.addToWord(rd, rs1, imm)
	case d.Is(0xfe00707f, 0x00001013) && d.canShift(imm):
		inst.Do(arch.ShiftLeft, rd, rs1, imm)
	case opcode == opLUI:
		inst.Do(arch.Constant, rd, 0, d.Signed(31, 12)<<12)
	case d.Is(0xfe00707f, opRegister):
		d.add(rd, rs1, rs2)
	case d.Is(0xfe00707f, 0x40000000|opRegister):
		inst.Append(arch.Effect{Op: arch.Subtract, Dst: rd, Src: rs1, Operand: rs2})
	case opcode == opLoad && wholeWord:
		inst.Do(arch.Load, rd, rs1, imm)
	case opcode == opStore && wholeWord:
		inst.Do(arch.Store, rs1, rs2, d.Signed(31, 25)<<5|d.Bits(11, 7))
	case opcode == opBranch:
		inst.GoTo(arch.BranchOn(function), d.relative(d.Signed(31, 31)<<12|d.Bits(7, 7)<<11|d.Bits(30, 25)<<5|d.Bits(11, 8)<<1))
		if inst.Flow != arch.Branch {
			inst.Do(arch.Compare, rs1, rs2, 0)
		}
	case opcode == opJAL:
		inst.GoTo(d.linking(rd), d.relative(d.Signed(31, 31)<<20|d.Bits(19, 12)<<12|d.Bits(20, 20)<<11|d.Bits(30, 21)<<1))
	case opcode == opJALR:
		d.jumpThrough(rd, rs1, imm)
	case opcode == opSystem:
		d.system(rest)
	case d.writesInteger():
		inst.Clobber(rd)
	}
}

func (d decoder) writesInteger() bool {
	switch opcode := d.Bits(6, 0); opcode {
	case opLoadFloat, opFence, opStore, opSaveFloat:
		return false
	case opFloat: // comparisons, conversions to integers, and moves of the bits
		operation := d.Bits(31, 27)
		return operation == 0x14 || operation == 0x18 || operation == 0x1c
	case opVector: // vsetvl, and the moves and counts that give a scalar
		return d.Bits(14, 12) == 7 || d.Bits(14, 12) == 2 && d.Bits(31, 26) == 0x10
	default:
		return opcode&0x73 != 0x43 // the fused multiplications
	}
}

func (d decoder) relative(offset int32) uint64 {
	if d.word == 4 {
		return uint64(uint32(d.addr) + uint32(offset))
	}
	return d.addr + uint64(int64(offset))
}

func (d decoder) addImmediate(rd, rs unwind.Reg, imm int32) {
	switch {
	case rd == arch.Unknown:
		d.inst.Padding = rs == arch.Unknown && imm == 0
	case rs == arch.Unknown:
		d.inst.Do(arch.Constant, rd, 0, imm)
	default:
		d.inst.Do(arch.Move, rd, rs, imm)
	}
}

// canShift reports whether a shifted constant is still what 32 bits say. On RV64 only the small shifts
// that scale a frame's size are followed.
func (d decoder) canShift(by int32) bool { return d.word == 4 || by <= 4 }

// addToWord is addiw, which finishes a constant but would spoil an address. A shift keeps only the former.
func (d decoder) addToWord(rd, rs unwind.Reg, imm int32) {
	d.inst.Do(arch.ShiftLeft, rd, rs, 0)
	d.inst.Do(arch.Move, rd, rd, imm)
}

func (d decoder) add(rd, rs1, rs2 unwind.Reg) {
	if rs1 == arch.Unknown || rs2 == arch.Unknown {
		d.inst.Do(arch.Move, rd, min(rs1, rs2), 0)
	} else {
		d.inst.Append(arch.Effect{Op: arch.Add, Dst: rd, Src: rs1, Operand: rs2})
	}
}

// linking returns the flow of a jump that leaves its return address in rd.
func (d decoder) linking(rd unwind.Reg) arch.Flow {
	if rd == RA {
		return arch.Call
	}
	d.inst.Clobber(rd)
	if rd == T0 {
		d.inst.Inline = true
		return arch.Call
	}
	return arch.Jump
}

func (d decoder) jumpThrough(rd, rs unwind.Reg, imm int32) {
	flow := d.linking(rd)
	if imm != 0 {
		rs = arch.Unknown
	}
	if rd == arch.Unknown && rs == RA {
		flow = arch.Return
	}
	d.inst.GoThrough(flow, rs)
}

func (d decoder) system(rest []byte) {
	const ecall, ebreak, sret, mret, unimp = 0x73, 0x00100073, 0x10200073, 0x30200073, 0xc0001073
	const sepc, mepc, swap = 0x141, 0x341, 1
	afterSemihosting := []byte{0x13, 0x50, 0x70, 0x40} // srai zero, zero, 7
	switch inst, rd, csr := d.inst, d.reg(7), d.Bits(31, 20); {
	case d.Word == ecall, d.Word == ebreak && bytes.HasPrefix(rest, afterSemihosting):
		inst.Clobber(A0, A1)
	case d.Word == ebreak, d.Word == unimp:
		inst.Flow = arch.Stop
	case d.Word == mret, d.Word == sret:
		inst.Resume(arch.ExceptionPC)
	case d.Bits(14, 12) == 0:
	case csr == mepc, csr == sepc:
		inst.Do(arch.Move, arch.Temp, arch.ExceptionPC, 0)
		if d.Bits(14, 12) == swap {
			inst.Do(arch.Move, arch.ExceptionPC, d.reg(15), 0)
		}
		inst.Do(arch.Move, rd, arch.Temp, 0)
	default:
		inst.Clobber(rd)
	}
}
