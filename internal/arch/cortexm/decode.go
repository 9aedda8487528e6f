package cortexm

import (
	"encoding/binary"
	"math/bits"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A decoder holds an instruction of 16 bits, or one of 32 with its first half on top. It describes
// only the stores of whole registers: no compiler overwrites part of a saved one.
type decoder struct {
	arch.Word
	inst *arch.Inst
	addr uint64
	code []byte
}

// Decode implements arch.CPU.
func (CPU) Decode(code []byte, addr uint64, inst *arch.Inst) {
	inst.Reset()
	if len(code) < 2 || addr%2 != 0 || len(code) < length(code) {
		inst.Flow = arch.Invalid
		return
	}
	d := decoder{arch.Word(binary.LittleEndian.Uint16(code)), inst, addr, code}
	inst.Len = length(code)
	if inst.Len == 2 {
		d.narrow()
		return
	}
	d.Word = wideWord(code)
	d.wide()
}

func wideWord(code []byte) arch.Word {
	return arch.Word(bits.RotateLeft32(binary.LittleEndian.Uint32(code), 16))
}

func length(code []byte) int {
	if len(code) >= 2 && code[1] >= 0xe8 {
		return 4
	}
	return 2
}

// low returns the register in a three-bit field.
func (d decoder) low(bit int) unwind.Reg { return unwind.Reg(d.Bits(bit+2, bit)) }

// reg returns the register in a four-bit field. The pc is Unknown, which can be written to no effect.
func (d decoder) reg(bit int) unwind.Reg { return general(unwind.Reg(d.Bits(bit+3, bit))) }

func general(reg unwind.Reg) unwind.Reg {
	if reg == pc {
		return arch.Unknown
	}
	return reg
}

// relative counts from what the pc reads as.
func (d decoder) relative(offset int32) uint64 { return uint64(uint32(d.addr) + 4 + uint32(offset)) }

func (d decoder) narrow() {
	inst, first, second, upper, imm8 := d.inst, d.low(0), d.low(3), d.low(8), d.Bits(7, 0)
	switch d.Bits(15, 11) {
	case 0b00000:
		d.shift(first, second, d.Bits(10, 6))
	case 0b00001, 0b00010, 0b01111, 0b10001: // right shifts; loads of a byte or a half
		inst.Clobber(first)
	case 0b00011:
		if d.Bit(10) {
			inst.Do(arch.Move, first, second, negatedIf(d.Bit(9), d.Bits(8, 6)))
		} else {
			d.sum(d.Bit(9), first, second, d.low(6))
		}
	case 0b00100:
		inst.Do(arch.Constant, upper, 0, imm8)
	case 0b00110, 0b00111:
		inst.Do(arch.Move, upper, upper, negatedIf(d.Bit(11), imm8))
	case 0b01000:
		d.narrowRegisters()
	case 0b01001:
		d.loadLiteral(upper, 4*imm8)
	case 0b01010, 0b01011:
		if d.Bits(11, 9) >= 3 {
			inst.Clobber(first)
		}
	case 0b01100, 0b01101:
		d.transfer(d.Bit(11), first, second, 4*d.Bits(10, 6))
	case 0b10010, 0b10011:
		d.transfer(d.Bit(11), upper, SP, 4*imm8)
	case 0b10100: // adr
		inst.Clobber(upper)
	case 0b10101:
		inst.Do(arch.Move, upper, SP, 4*imm8)
	case 0b10110, 0b10111:
		d.miscellaneous()
	case 0b11000, 0b11001:
		d.multiple(d.Bit(11), upper, unwind.RegSet(imm8), false, true)
	case 0b11010, 0b11011:
		d.narrowConditional()
	case 0b11100:
		inst.GoTo(arch.Jump, d.relative(2*d.Signed(10, 0)))
	}
}

func negatedIf(negate bool, n int32) int32 {
	if negate {
		return -n
	}
	return n
}

func (d decoder) shift(dst, src unwind.Reg, by int32) {
	if by == 0 {
		d.inst.Do(arch.Move, dst, src, 0)
		d.inst.Padding = d.Word == 0 // what linkers fill with
	} else {
		d.inst.Do(arch.ShiftLeft, dst, src, by)
	}
}

func (d decoder) sum(subtract bool, dst, a, b unwind.Reg) {
	operation := arch.Add
	if subtract {
		operation = arch.Subtract
	}
	d.inst.Append(arch.Effect{Op: operation, Dst: dst, Src: a, Operand: b})
}

func (d decoder) transfer(load bool, reg, base unwind.Reg, offset int32) {
	if load {
		d.inst.Do(arch.Load, reg, base, offset)
	} else {
		d.inst.Do(arch.Store, base, reg, offset)
	}
}

func (d decoder) noteLiteral(offset int32, size uint8) {
	d.inst.Literal, d.inst.LiteralLen = d.relative(offset-int32(d.addr&2)), size
}

// loadLiteral reads the word too, since that is how ARMv6-M gives the size of a large frame.
func (d decoder) loadLiteral(dst unwind.Reg, offset int32) {
	d.noteLiteral(offset, 4)
	if at := d.inst.Literal - d.addr; offset >= 0 && at < uint64(len(d.code)) && len(d.code[at:]) >= 4 {
		d.inst.Do(arch.Constant, dst, 0, int32(binary.LittleEndian.Uint32(d.code[at:])))
	} else {
		d.inst.Clobber(dst)
	}
}

func (d decoder) narrowRegisters() {
	const tst, neg, cmp, cmn = 8, 9, 10, 11
	inst, dst, src := d.inst, general(d.low(0)|unwind.Reg(d.Bits(7, 7)<<3)), d.reg(3)
	switch operation := d.Bits(9, 6); {
	case !d.Bit(10) && operation == neg:
		inst.Do(arch.Constant, arch.Temp, 0, 0)
		d.sum(true, d.low(0), arch.Temp, d.low(3))
	case !d.Bit(10):
		if operation != tst && operation != cmp && operation != cmn {
			inst.Clobber(d.low(0))
		}
	case d.Is(0xff00, 0x4500):
		inst.Do(arch.Compare, dst, src, 0)
	case d.Is(0xff80, 0x4780):
		inst.GoThrough(arch.Call, src)
	case d.Word == 0x4770, d.Word == 0x46f7: // bx lr; mov pc, lr
		inst.GoThrough(arch.Return, LR)
	case d.Is(0xff80, 0x4700), d.Is(0xff87, 0x4687):
		inst.GoThrough(arch.Jump, src)
	case d.Is(0xff87, 0x4487): // add pc
		inst.GoThrough(arch.Jump, arch.Unknown)
	case d.Is(0xff00, 0x4400):
		d.sum(false, dst, dst, src)
	case dst == src:
		inst.Padding = true
	default:
		inst.Do(arch.Move, dst, src, 0)
	}
}

func (d decoder) miscellaneous() {
	const semihosting, nop = 0xbeab, 0xbf00
	switch inst, list := d.inst, unwind.RegSet(d.Bits(7, 0)); {
	case d.Is(0xff00, 0xb000):
		inst.Do(arch.Move, SP, SP, negatedIf(d.Bit(7), 4*d.Bits(6, 0)))
	case d.Is(0xf500, 0xb100): // cbz, cbnz
		inst.GoTo(arch.Branch, d.relative(d.Bits(9, 9)<<6|d.Bits(7, 3)<<1))
	case d.Is(0xf700, 0xb200): // extensions and reversals
		inst.Clobber(d.low(0))
	case d.Is(0xfe00, 0xb400):
		d.multiple(false, SP, list|unwind.RegSet(d.Bits(8, 8))<<LR, true, true)
	case d.Is(0xfe00, 0xbc00):
		d.multiple(true, SP, list|unwind.RegSet(d.Bits(8, 8))<<pc, false, true)
	case d.Word == semihosting:
		inst.Clobber(R0)
	case d.Is(0xff00, 0xbe00): // a debugger can go on from a breakpoint, and compilers expect that
	case d.Is(0xff0f, nop), d.Is(0xffe0, 0xb660): // hints; cps
		inst.Padding = d.Word == nop
	case d.Is(0xff00, 0xbf00):
		inst.GoTo(arch.Branch, d.addr+uint64(blockLen(d.code)))
		inst.Governs = true
	default:
		inst.Flow = arch.Invalid
	}
}

// blockLen returns the length of the IT instruction that code starts with and of those that it governs.
func blockLen(code []byte) int {
	end := 2
	for range 4 - bits.TrailingZeros8(code[0]) {
		end += length(code[min(end, len(code)):])
	}
	return end
}

func (d decoder) narrowConditional() {
	const udf, svc = 14, 15
	switch condition := d.Bits(11, 8); condition {
	case udf:
		d.inst.Flow = arch.Stop
	case svc:
		d.inst.Clobber(R0)
	default:
		d.inst.GoTo(arch.BranchOn(condition), d.relative(2*d.Signed(7, 0)))
	}
}

// multiple is for push, pop, ldm and stm.
func (d decoder) multiple(load bool, base unwind.Reg, list unwind.RegSet, downwards, writeBack bool) {
	inst, size := d.inst, 4*int32(bits.OnesCount32(uint32(list)))
	lowest := int32(0)
	if downwards {
		lowest = -size
	}
	at := func(reg unwind.Reg) int32 { return lowest + 4*int32(bits.OnesCount32(uint32(list)&(1<<reg-1))) }
	for reg := range pc {
		if list.Has(reg) && reg != base {
			d.transfer(load, reg, base, at(reg))
		}
	}
	if load && list.Has(pc) {
		d.loadPC(base, at(pc))
	}
	if load && list.Has(base) {
		inst.Do(arch.Load, base, base, at(base))
	} else if writeBack {
		inst.Do(arch.Move, base, base, negatedIf(downwards, size))
	}
}

func (d decoder) loadPC(base unwind.Reg, offset int32) {
	d.inst.Do(arch.Load, arch.Temp, base, offset)
	if base == SP {
		d.inst.GoThrough(arch.Return, arch.Temp)
	} else {
		d.inst.GoThrough(arch.Jump, arch.Temp)
	}
}
