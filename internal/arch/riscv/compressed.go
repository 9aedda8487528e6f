package riscv

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// popular returns the register in a three-bit field, which names x8 to x15.
func (d decoder) popular(low int) unwind.Reg { return S0 + unwind.Reg(d.Bits(low+2, low)) }

func (d decoder) compressed() {
	switch d.Bits(1, 0) {
	case 0:
		d.quadrant0()
	case 1:
		d.quadrant1()
	default:
		d.quadrant2()
	}
}

// In quadrants 0 and 2 the low bits of the function give the width of a load or store. The last is
// a float on RV32.
const widthWord, widthDouble = 2, 3

func (d decoder) movesWholeWord() bool { return 1<<d.Bits(14, 13) == d.word }

func (d decoder) quadrant0() {
	inst, data, base, function := d.inst, d.popular(2), d.popular(7), d.Bits(15, 13)
	offset := d.Bits(12, 10)<<3 | d.Bits(6, 5)<<6
	if d.word == 4 {
		offset = d.Bits(12, 10)<<3 | d.Bits(6, 6)<<2 | d.Bits(5, 5)<<6
	}
	switch {
	case d.Word == 0:
		inst.Flow = arch.Stop
	case function == 0:
		inst.Do(arch.Move, data, SP, d.Bits(12, 11)<<4|d.Bits(10, 7)<<6|d.Bits(6, 6)<<2|d.Bits(5, 5)<<3)
	case d.movesWholeWord() && d.Bit(15):
		inst.Do(arch.Store, base, data, offset)
	case d.movesWholeWord():
		inst.Do(arch.Load, data, base, offset)
	case function == widthWord, function == 4 && !d.Bit(11): // or a load of a byte or a half
		inst.Clobber(data)
	}
}

func (d decoder) quadrant1() {
	inst, rd, imm := d.inst, d.reg(7), d.Signed(12, 12)<<5|d.Bits(6, 2)
	switch function := d.Bits(15, 13); {
	case function == 0:
		d.addImmediate(rd, rd, imm)
	case function == 1 && d.word == 8:
		d.addToWord(rd, rd, imm)
	case function == 1:
		inst.GoTo(arch.Call, d.jumpTarget())
	case function == 2:
		inst.Do(arch.Constant, rd, 0, imm)
	case function == 3 && rd == SP:
		inst.Do(arch.Move, SP, SP, d.Signed(12, 12)<<9|d.Bits(4, 3)<<7|d.Bits(5, 5)<<6|d.Bits(2, 2)<<5|d.Bits(6, 6)<<4)
	case function == 3 && imm == 0: // a hint, such as the push to a shadow stack
	case function == 3:
		inst.Do(arch.Constant, rd, 0, imm<<12)
	case d.Is(0xfc60, 0x8c00):
		inst.Append(arch.Effect{Op: arch.Subtract, Dst: d.popular(7), Src: d.popular(7), Operand: d.popular(2)})
	case function == 4:
		inst.Clobber(d.popular(7))
	case function == 5:
		inst.GoTo(arch.Jump, d.jumpTarget())
	default:
		inst.GoTo(arch.Branch, d.relative(d.Signed(12, 12)<<8|d.Bits(6, 5)<<6|d.Bits(2, 2)<<5|d.Bits(11, 10)<<3|d.Bits(4, 3)<<1))
	}
}

func (d decoder) jumpTarget() uint64 {
	return d.relative(d.Signed(12, 12)<<11 | d.Bits(8, 8)<<10 | d.Bits(10, 9)<<8 | d.Bits(6, 6)<<7 | d.Bits(7, 7)<<6 |
		d.Bits(2, 2)<<5 | d.Bits(11, 11)<<4 | d.Bits(5, 3)<<1)
}

func (d decoder) quadrant2() {
	inst, rd, rs := d.inst, d.reg(7), d.reg(2)
	switch function := d.Bits(15, 13); {
	case function == 0 && d.canShift(d.Bits(6, 2)) && !d.Bit(12):
		inst.Do(arch.ShiftLeft, rd, rd, d.Bits(6, 2))
	case function == 4:
		d.moveOrJump(rd, rs)
	case function == widthWord && d.word == 4:
		inst.Do(arch.Load, rd, SP, d.Bits(12, 12)<<5|d.Bits(6, 4)<<2|d.Bits(3, 2)<<6)
	case function == widthDouble && d.word == 8:
		inst.Do(arch.Load, rd, SP, d.Bits(12, 12)<<5|d.Bits(6, 5)<<3|d.Bits(4, 2)<<6)
	case function == 0, function == widthWord:
		inst.Clobber(rd)
	case d.movesWholeWord() && d.word == 4:
		inst.Do(arch.Store, SP, rs, d.Bits(12, 9)<<2|d.Bits(8, 7)<<6)
	case d.movesWholeWord():
		inst.Do(arch.Store, SP, rs, d.Bits(12, 10)<<3|d.Bits(9, 7)<<6)
	}
}

func (d decoder) moveOrJump(rd, rs unwind.Reg) {
	switch hasSource := rs != arch.Unknown; {
	case hasSource && d.Bit(12):
		d.add(rd, rd, rs)
	case hasSource:
		d.inst.Do(arch.Move, rd, rs, 0)
	case rd == arch.Unknown: // ebreak
		d.inst.Flow = arch.Stop
	case d.Bit(12):
		d.jumpThrough(RA, rd, 0)
	default:
		d.jumpThrough(arch.Unknown, rd, 0)
	}
}
