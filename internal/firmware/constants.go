package firmware

import (
	stdelf "debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// constants follows the addresses that a run of instructions puts together.
type constants struct {
	image *Image
	known map[unwind.Reg]uint64
}

func (c *constants) fit(value uint64) uint64 {
	return value & (1<<(8*c.image.file.WordSize) - 1)
}

func (c *constants) load(addr uint64) (uint64, bool) {
	r := wire.NewReader(c.image.file.BytesAt(c.fit(addr)))
	return r.Uint(c.image.file.WordSize), !r.Failed()
}

// target returns where a jump or a call goes, if that is fixed.
func (c *constants) target(inst *arch.Inst, code []byte) (addr uint64, ok bool) {
	base, offset := inst.Through, int32(0)
	if reg, distance, isJump := riscv.JumpOperands(code); isJump && c.image.CPU.Machine() == stdelf.EM_RISCV {
		base, offset = reg, distance
	}
	switch {
	case inst.Flow == arch.Next, inst.Flow >= arch.Stop:
		return 0, false
	case !inst.Indirect && inst.Flow != arch.Return:
		return inst.Target, true
	case inst.Target != 0:
		addr, ok = c.load(inst.Target)
	default:
		addr, ok = c.known[base]
	}
	return c.image.file.FirstInstruction(c.fit(addr + uint64(offset))), ok
}

func (c *constants) apply(inst *arch.Inst, code []byte, addr uint64) {
	for _, e := range inst.Effects() {
		value, ok := c.known[e.Src]
		switch e.Op {
		case arch.Store, arch.Compare:
			continue
		case arch.Constant:
			value, ok = uint64(e.Imm), true
		case arch.Move:
			value += uint64(e.Imm)
		case arch.SetHigh:
			value = value&0xffff | uint64(e.Imm)<<16
		case arch.Load:
			if ok {
				value, ok = c.load(value + uint64(e.Imm))
			}
		default:
			ok = false
		}
		delete(c.known, e.Dst)
		if ok {
			c.known[e.Dst] = value
		}
	}
	for reg := range c.known {
		if inst.Flow == arch.Call || inst.Clobbers.Has(reg) {
			delete(c.known, reg)
		}
	}
	if reg, value, ok := riscv.Upper(code, addr); ok && c.image.CPU.Machine() == stdelf.EM_RISCV {
		c.known[reg] = value
	}
}
