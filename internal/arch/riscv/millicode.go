package riscv

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// inSaveHelper knows __riscv_save_N, which builds the frame of a function compiled with
// -msave-restore. It is called through t0, stores ra last, gives back the room that it did not need,
// which t1 says, and returns.
func (c *CPU) inSaveHelper(text arch.Text, pc stack.PC) *unwind.Rule {
	const longestHelper = 24
	var inst arch.Inst
	rule := &unwind.Rule{Via: stack.ViaAnalysis, Return: unwind.FromRegister(T0, 0), Saved: []unwind.Saved{{Reg: RA, Recipe: unwind.FromRegister(RA, 0)}}}
	lowered, storesRA, rest := int32(0), false, givingBack{}
	for addr, n := pc.Addr(), 0; n < longestHelper && !pc.IsReturn(); n++ {
		_, code := arch.Around(text, addr)
		c.Decode(code, addr, &inst)
		var e arch.Effect
		if effects := inst.Effects(); len(effects) > 0 {
			e = effects[0]
		}
		switch {
		case inst.Flow == arch.Jump && inst.Through == T0 && storesRA:
			return rule
		case inst.Flow == arch.Jump && inst.Through == T0 && c.endsSaveHelper(text, addr):
			// The frame is complete, so the caller is described by its next instruction.
			rule.CFA, rule.Interrupted = unwind.FromRegister(SP, 0), true
			if rest.sign != 0 {
				rule.CFA = unwind.FromExpression(rest)
			}
			return rule
		case inst.Flow == arch.Jump && !inst.Indirect:
			addr = inst.Target
			continue
		case inst.Flow != arch.Next:
			return nil
		case e.Op == arch.Store && e.Dst == SP && e.Src == RA:
			rule.CFA, storesRA = unwind.FromRegister(SP, int64(lowered+e.Imm+c.word)), true
		case e.Op == arch.Move && e.Dst == SP && e.Src == SP:
			lowered += e.Imm
		case signOfGivingBack(e) != 0:
			rest.sign = signOfGivingBack(e)
		case e.Op == arch.ShiftLeft && e.Dst == T1 && e.Src == T1:
			rest.shift = uint8(e.Imm)
		case inst.Writes() != 1<<T1 && (e.Op != arch.Store || e.Dst != SP):
			return nil
		}
		addr += uint64(inst.Len)
	}
	return nil
}

// signOfGivingBack returns 1 for "add sp, sp, t1", -1 for "sub", and 0 for anything else.
func signOfGivingBack(e arch.Effect) int64 {
	if e.Dst != SP || e.Src != SP || e.Operand != T1 {
		return 0
	}
	return map[arch.Op]int64{arch.Add: 1, arch.Subtract: -1}[e.Op]
}

// endsSaveHelper tells the helper's return, which is at addr, from any other jump through t0.
func (c *CPU) endsSaveHelper(text arch.Text, addr uint64) bool {
	var inst arch.Inst
	for _, n := range [...]uint64{2, 4} {
		_, code := arch.Around(text, addr-n)
		c.Decode(code, addr-n, &inst)
		if inst.Len == int(n) && len(inst.Effects()) == 1 {
			if e := inst.Effects()[0]; signOfGivingBack(e) != 0 || e.Op == arch.Store && e.Dst == SP && e.Src == RA {
				return true
			}
		}
	}
	return false
}

// givingBack computes the stack pointer that the rest of the helper will leave.
type givingBack struct {
	sign  int64
	shift uint8
}

func (g givingBack) Eval(frame *unwind.Cursor, _ uint64) (uint64, bool) {
	sp, spKnown := frame.Reg(SP)
	unused, known := frame.Reg(T1)
	return sp + uint64(g.sign)*(unused<<g.shift), spKnown && known
}
