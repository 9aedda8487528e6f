package cortexm

import (
	"math/bits"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Where the fields of registers start in an instruction of 32 bits.
const rn, rt, rd, rm = 16, 12, 8, 0

// The bits that most loads and stores have.
const bitLoad, bitWriteBack, bitUp, bitIndex = 20, 21, 23, 24

func (d decoder) wide() {
	switch inst := d.inst; {
	case d.Is(0xfe400000, 0xe8000000):
		if d.Bit(bitUp) == d.Bit(bitIndex) {
			inst.Flow = arch.Invalid
			return
		}
		d.multiple(d.Bit(bitLoad), d.reg(rn), unwind.RegSet(d.Bits(15, 0)), d.Bit(bitIndex), d.Bit(bitWriteBack))
	case d.Is(0xfe400000, 0xe8400000):
		d.dualOrExclusive()
	case d.Is(0xfe000000, 0xea000000):
		d.shiftedRegister()
	case d.Is(0xec000000, 0xec000000):
		d.coprocessor()
	case d.Is(0xf8008000, 0xf0008000):
		d.control()
	case d.Is(0xfa000000, 0xf0000000):
		d.modifiedImmediate()
	case d.Is(0xfa000000, 0xf2000000):
		d.plainImmediate()
	case d.Is(0xfe000000, 0xf8000000):
		d.single()
	case d.Is(0xff800000, 0xfb800000): // long multiplications, and divisions
		inst.Clobber(d.reg(rt), d.reg(rd))
	default:
		inst.Clobber(d.reg(rd))
	}
}

func (d decoder) dualOrExclusive() {
	const secureGateway = 0xe97fe97f
	inst, load, base, offset := d.inst, d.Bit(bitLoad), d.reg(rn), negatedIf(!d.Bit(bitUp), 4*d.Bits(7, 0))
	switch {
	case d.Word == secureGateway:
	case d.Is(0xfff0ffe0, 0xe8d0f000): // tbb, tbh
		inst.GoThrough(arch.Jump, arch.Unknown)
	case d.Bit(bitIndex) || d.Bit(bitWriteBack):
		if base == arch.Unknown {
			d.noteLiteral(offset, 8)
		}
		at := offset * d.Bits(bitIndex, bitIndex)
		inst.Do(arch.Move, arch.Temp, base, 0)
		d.transfer(load, d.reg(rt), arch.Temp, at)
		d.transfer(load, d.reg(rd), arch.Temp, at+4)
		if d.Bit(bitWriteBack) {
			inst.Do(arch.Move, base, base, offset)
		}
	case load:
		inst.Clobber(d.reg(rt), d.reg(rd))
	case d.Bit(bitUp):
		inst.Clobber(d.reg(rm))
	default:
		inst.Clobber(d.reg(rd))
	}
}

// The operations that can carry an address. With the pc as its first operand, orr is a move and orn its inverse.
const opORR, opORN, opAdd, opSub = 2, 3, 8, 13

func (d decoder) shiftedRegister() {
	operation, dst, amount := d.Bits(24, 21), d.reg(rd), d.Bits(14, 12)<<2|d.Bits(7, 6)
	leftShift := d.Bits(5, 4) == 0
	switch {
	case dst == arch.Unknown:
	case operation == opORR && d.reg(rn) == arch.Unknown && leftShift:
		d.shift(dst, d.reg(rm), amount)
	case (operation == opAdd || operation == opSub) && leftShift && amount == 0:
		d.sum(operation == opSub, dst, d.reg(rn), d.reg(rm))
	default:
		d.inst.Clobber(dst)
	}
}

func (d decoder) imm12() int32 { return d.Bits(26, 26)<<11 | d.Bits(14, 12)<<8 | d.Bits(7, 0) }

func (d decoder) modifiedValue() int32 {
	encoded := uint32(d.imm12())
	if encoded < 0x400 {
		return int32(encoded & 0xff * [...]uint32{1, 0x00010001, 0x01000100, 0x01010101}[encoded>>8])
	}
	return int32(bits.RotateLeft32(0x80|encoded&0x7f, -int(encoded>>7)))
}

func (d decoder) modifiedImmediate() {
	switch operation, dst, src, imm := d.Bits(24, 21), d.reg(rd), d.reg(rn), d.modifiedValue(); {
	case dst == arch.Unknown:
	case operation == opAdd || operation == opSub:
		d.inst.Do(arch.Move, dst, src, negatedIf(operation == opSub, imm))
	case operation == opORR && src == arch.Unknown:
		d.inst.Do(arch.Constant, dst, 0, imm)
	case operation == opORN && src == arch.Unknown:
		d.inst.Do(arch.Constant, dst, 0, ^imm)
	default:
		d.inst.Clobber(dst)
	}
}

func (d decoder) plainImmediate() {
	const addw, movw, subw, movt = 0, 4, 10, 12
	switch operation, dst, imm16 := d.Bits(24, 20), d.reg(rd), d.Bits(19, 16)<<12|d.imm12(); operation {
	case addw, subw:
		d.inst.Do(arch.Move, dst, d.reg(rn), negatedIf(operation == subw, d.imm12()))
	case movw:
		d.inst.Do(arch.Constant, dst, 0, imm16)
	case movt:
		d.inst.Do(arch.SetHigh, dst, dst, imm16)
	default:
		d.inst.Clobber(dst)
	}
}

func (d decoder) single() {
	inst, load, reg, base, size := d.inst, d.Bit(bitLoad), d.reg(rt), d.reg(rn), uint8(1)<<d.Bits(22, 21)
	jumps := load && size == 4 && reg == arch.Unknown
	at, writeBack := d.Bits(11, 0), int32(0)
	switch {
	case size > 4 || !load && d.Bit(24):
		inst.Flow = arch.Invalid
		return
	case base == arch.Unknown && size == 4 && !jumps:
		d.loadLiteral(reg, negatedIf(!d.Bit(bitUp), at))
		return
	case base == arch.Unknown:
		d.noteLiteral(negatedIf(!d.Bit(bitUp), at), size)
	case d.Bit(bitUp):
	case d.Bit(11):
		offset := negatedIf(!d.Bit(9), d.Bits(7, 0))
		at, writeBack = offset*d.Bits(10, 10), offset*d.Bits(8, 8)
	default: // the offset is in a register
		base = arch.Unknown
	}
	switch {
	case jumps:
		d.loadPC(base, at)
		inst.Target = inst.Literal
	case size == 4:
		d.transfer(load, reg, base, at)
	case load:
		inst.Clobber(reg)
	}
	if writeBack != 0 {
		inst.Do(arch.Move, base, base, writeBack)
	}
}

func (d decoder) coprocessor() {
	const registerForm = 0x02000000
	switch inst, base, offset := d.inst, d.reg(rn), negatedIf(!d.Bit(bitUp), 4*d.Bits(7, 0)); {
	case d.Is(0x0ff00000, 0x0c500000): // two registers from the coprocessor
		inst.Clobber(d.reg(rt), base)
	case d.Is(0x0f100010, 0x0e100010):
		inst.Clobber(d.reg(rt))
	case d.Is(registerForm, registerForm):
	case d.Bit(bitWriteBack) && d.Bits(11, 9) == 0b101: // vpush, vpop and their like
		inst.Do(arch.Move, base, base, offset)
	case d.Bit(bitWriteBack):
		inst.Clobber(base)
	case d.Bit(bitIndex) && base == arch.Unknown:
		d.noteLiteral(offset, 4<<d.Bits(8, 8))
	}
}

func (d decoder) control() {
	sign, j1, j2 := d.Signed(26, 26), d.Bits(13, 13), d.Bits(11, 11)
	far := sign<<24 | (^(j1^sign)&1)<<23 | (^(j2^sign)&1)<<22 | d.Bits(25, 16)<<12 | d.Bits(10, 0)<<1
	switch inst := d.inst; {
	case d.Is(0x5000, 0x5000):
		inst.GoTo(arch.Call, d.relative(far))
	case d.Is(0x5000, 0x1000):
		inst.GoTo(arch.Jump, d.relative(far))
	case d.Is(0x5001, 0x4001):
		d.loop()
	case d.Bit(14): // a call to Arm code, which we cannot read
		inst.GoThrough(arch.Call, arch.Unknown)
	case d.Bits(25, 23) != 0b111:
		inst.GoTo(arch.BranchOn(d.Bits(25, 22)), d.relative(sign<<20|j2<<19|j1<<18|d.Bits(21, 16)<<12|d.Bits(10, 0)<<1))
	default:
		d.system()
	}
}

// loop is for the loops of ARMv8.1-M, which count in lr.
func (d decoder) loop() {
	if d.Bits(26, 23) != 0 { // only a hint of a branch to come
		return
	}
	const forever = 0xf02f
	if d.Bits(31, 16) != forever {
		d.inst.Clobber(LR)
	}
	if !d.Bit(13) {
		d.inst.GoTo(arch.Branch, d.relative(negatedIf(d.reg(rn) == arch.Unknown, d.Bits(10, 1)<<2|d.Bits(11, 11)<<1)))
	}
}

func (d decoder) system() {
	const msp, psp, nop, pac, pacbti = 8, 9, 0xf3af8000, 0xf3af801d, 0xf3af800d
	switch inst, special := d.inst, d.Bits(7, 0); {
	case d.Is(0xffe02000, 0xf3800000) && special == psp: // msr
		inst.Do(arch.Move, PSP, d.reg(rn), 0)
	case d.Is(0xffe02000, 0xf3800000) && special == msp:
		inst.Do(arch.Move, SP, d.reg(rn), 0)
	case d.Is(0xffe02000, 0xf3e00000) && special == psp: // mrs
		inst.Do(arch.Move, d.reg(rd), PSP, 0)
	case d.Is(0xffe02000, 0xf3e00000):
		inst.Clobber(d.reg(rd))
	case d.Word == pac, d.Word == pacbti:
		inst.Clobber(R12)
	case d.Bit(26): // udf
		inst.Flow = arch.Stop
	default:
		inst.Padding = d.Word == nop
	}
}
