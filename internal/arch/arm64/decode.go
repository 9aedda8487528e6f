package arm64

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

type decoder struct {
	arch.Word
	inst *arch.Inst
	addr uint64
}

// Decode implements arch.CPU. Signing or authenticating a register leaves it the same address.
func (CPU) Decode(code []byte, addr uint64, inst *arch.Inst) {
	inst.Reset()
	if len(code) < instLen || addr%instLen != 0 {
		inst.Flow = arch.Invalid
		return
	}
	inst.Len = instLen
	d := decoder{arch.Word(binary.LittleEndian.Uint32(code)), inst, addr}
	switch group := d.Bits(28, 25); {
	case group&0b1110 == 0b1000:
		d.withImmediate()
	case group&0b1110 == 0b1010:
		d.control()
	case group&0b0101 == 0b0100:
		d.memory()
	case group&0b0111 == 0b0101:
		d.withRegisters()
	case group&0b0111 == 0b0111:
		d.floatingPoint()
	case group == 0b0010:
		d.scalableVector()
	case d.Bits(31, 16) == 0: // udf
		inst.Flow = arch.Stop
	case group != 0 || !d.Bit(31): // what is left is the matrix extension
		inst.Flow = arch.Invalid
	}
}

// orSP returns the register in the field that starts at a bit, where 31 is the stack pointer.
func (d decoder) orSP(low int) unwind.Reg { return unwind.Reg(d.Bits(low+4, low)) }

// orZero is for fields where 31 is the zero register.
func (d decoder) orZero(low int) unwind.Reg {
	if reg := d.orSP(low); reg != SP {
		return reg
	}
	return arch.Unknown
}

// Where the registers' fields start.
const rd, rn, rt2, rm = 0, 5, 10, 16

func (d decoder) wide() bool { return d.Bit(31) }

// sumDestination is that of an addition or subtraction: one that sets the flags cannot write sp.
func (d decoder) sumDestination() unwind.Reg {
	if d.Bit(29) {
		return d.orZero(rd)
	}
	return d.orSP(rd)
}

func (d decoder) withImmediate() {
	inst := d.inst
	switch kind := d.Bits(25, 23); {
	case kind == 0b010 && d.wide():
		imm := d.Bits(21, 10) << (12 * d.Bits(22, 22))
		if d.Bit(30) {
			imm = -imm
		}
		inst.Do(arch.Move, d.sumDestination(), d.orSP(rn), imm)
	case kind == 0b010 || kind == 0b011 && !d.Bit(22):
		inst.Clobber(d.sumDestination())
	case kind == 0b100 && d.Bits(30, 29) != 0b11:
		inst.Clobber(d.orSP(rd))
	case kind == 0b101:
		d.moveWide()
	default:
		inst.Clobber(d.orZero(rd))
	}
}

func (d decoder) moveWide() {
	const movn, movz, movk = 0, 2, 3
	imm, shift := d.Bits(20, 5), 16*d.Bits(22, 21)
	fits := shift == 0 || shift == 16 && imm < 1<<15
	switch operation, dst := d.Bits(30, 29), d.orZero(rd); {
	case fits && operation == movz:
		d.inst.Do(arch.Constant, dst, 0, imm<<shift)
	case fits && operation == movn && d.wide():
		d.inst.Do(arch.Constant, dst, 0, ^(imm << shift))
	case fits && operation == movk && shift == 16:
		d.inst.Do(arch.SetHigh, dst, dst, imm)
	default:
		d.inst.Clobber(dst)
	}
}

func (d decoder) withRegisters() {
	inst, operation := d.inst, arch.Add
	if d.Bit(30) {
		operation = arch.Subtract
	}
	switch {
	case d.Is(0xffe0ffe0, 0xaa0003e0): // mov
		inst.Do(arch.Move, d.orZero(rd), d.orZero(rm), 0)
	case d.Is(0xffe0fc1f, 0xeb20601f): // cmp, the form that can name sp
		inst.Do(arch.Compare, d.orSP(rn), d.orZero(rm), 0)
	case d.Is(0x9fe07c00, 0x8b206000): // add and sub, likewise
		inst.Append(arch.Effect{Op: operation, Dst: d.sumDestination(), Src: d.orSP(rn), Operand: d.orZero(rm)})
	case d.Is(0x9f20fc00, 0x8b000000):
		inst.Append(arch.Effect{Op: operation, Dst: d.orZero(rd), Src: d.orZero(rn), Operand: d.orZero(rm)})
	case d.Is(0x1f200000, 0x0b200000), d.Is(0xffe0fc00, 0x9ac01000): // with an extended operand; irg
		inst.Clobber(d.sumDestination())
	case d.Is(0x1fe00000, 0x1a400000), d.Is(0x1fe00000, 0x1a000000) && d.Bits(15, 10) != 0: // write only flags
	case d.Is(0xffff8000, 0xdac10000): // pac, aut, xpac
	default:
		inst.Clobber(d.orZero(rd))
	}
}

func (d decoder) relative(high, low int) uint64 {
	return d.addr + uint64(int64(d.Signed(high, low))*instLen)
}

func (d decoder) control() {
	inst := d.inst
	switch {
	case d.Is(0xfc000000, 0x14000000):
		inst.GoTo(arch.Jump, d.relative(25, 0))
	case d.Is(0xfc000000, 0x94000000):
		inst.GoTo(arch.Call, d.relative(25, 0))
	case d.Is(0x7e000000, 0x34000000): // cbz, cbnz
		inst.GoTo(arch.Branch, d.relative(23, 5))
	case d.Is(0x7e000000, 0x36000000): // tbz, tbnz
		inst.GoTo(arch.Branch, d.relative(18, 5))
	case d.Is(0xff000000, 0x54000000):
		inst.GoTo(arch.BranchOn(d.Bits(3, 0)), d.relative(23, 5))
	case d.Is(0xffe0001c, 0xd4000000), d.Word == 0xd45e0000: // svc, hvc, smc; a semihosting call
		inst.Clobber(X0)
	case d.Is(0xff000000, 0xd4000000):
		inst.Flow = arch.Stop
	case d.Is(0xffc00000, 0xd5000000):
		d.system()
	case d.Is(0xfe000000, 0xd6000000):
		d.throughRegister()
	default:
		inst.Flow = arch.Invalid
	}
}

func (d decoder) system() {
	const nop = 0xd503201f
	// ELR_EL1, ELR_EL2 or ELR_EL3: code uses that of its own level.
	level := d.Bits(18, 16)
	isELR := d.Is(0x0018ffe0, 0x00184020) && (level == 0 || level == 4 || level == 6)
	switch reads := d.Bit(21); {
	case isELR && reads:
		d.inst.Do(arch.Move, d.orZero(rd), arch.ExceptionPC, 0)
	case isELR:
		d.inst.Do(arch.Move, arch.ExceptionPC, d.orZero(rd), 0)
	case reads:
		d.inst.Clobber(d.orZero(rd))
	case d.Is(0xfffffeff, 0xd50040bf): // msr spsel
		d.inst.Clobber(SP)
	}
	d.inst.Padding = d.Word == nop
}

func (d decoder) throughRegister() {
	switch inst := d.inst; d.Bits(23, 21) {
	case 0:
		inst.GoThrough(arch.Jump, d.orZero(rn))
	case 1:
		inst.GoThrough(arch.Call, d.orZero(rn))
	case 2:
		inst.GoThrough(arch.Return, d.orZero(rn))
		if d.Bit(11) { // retaa, retab
			inst.Through = LR
		}
	case 4:
		inst.Resume(arch.ExceptionPC)
	default:
		inst.Flow = arch.Stop
	}
}

func (d decoder) floatingPoint() {
	const toInteger = 1<<0 | 1<<1 | 1<<4 | 1<<5 | 1<<6 // by the operation's number
	converts := d.Is(0x5f20fc00, 0x1e200000) || d.Is(0x5f200000, 0x1e000000)
	if converts && toInteger>>d.Bits(18, 16)&1 != 0 || d.Is(0xbfe0ec00, 0x0e002c00) { // or smov, umov
		d.inst.Clobber(d.orZero(rd))
	}
}

func (d decoder) scalableVector() {
	switch {
	case d.Is(0xffa0f000, 0x04205000): // addvl, addpl
		d.inst.Clobber(d.orSP(rd))
	case d.Is(0xfffff000, 0x04bf5000), d.Is(0xff20e000, 0x0420e000), // rdvl; counts of elements
		d.Is(0xff3fc000, 0x25208000), d.Is(0xff38f800, 0x25288800), // counts of predicates
		d.Is(0xff2ee000, 0x0520a000): // the last element
		d.inst.Clobber(d.orZero(rd))
	}
}
