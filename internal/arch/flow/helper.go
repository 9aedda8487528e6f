package flow

import "github.com/truestack-dev/truestack/internal/arch"

// Helpers that build or take down their caller's frame are short, and have no branches.
const longestHelper = 64

// runStraight runs code up to the first instruction that may do anything but go on or jump directly,
// and leaves that one in inst.
func (a *Analyzer) runStraight(m *machine, addr uint64, s *state, inst *arch.Inst) {
	for range longestHelper {
		a.decode(addr, inst)
		m.execute(s, inst)
		switch {
		case inst.Flow == arch.Next:
			addr += uint64(inst.Len)
		case inst.Flow == arch.Jump && !inst.Indirect:
			addr = inst.Target
		default:
			return
		}
	}
}

// runInline applies the helper that an inline call runs, and reports whether it comes back.
func (a *Analyzer) runInline(m *machine, call *arch.Inst, s *state) bool {
	if call.Indirect {
		return false
	}
	var last arch.Inst
	a.runStraight(m, call.Target, s, &last)
	return last.Flow == arch.Jump && last.Indirect && call.Clobbers.Has(last.Through)
}

// takesFrameDown reports whether the code at addr is an epilogue that fits a state.
func (a *Analyzer) takesFrameDown(addr uint64, s state) bool {
	var last arch.Inst
	a.runStraight(&a.machine, addr, &s, &last)
	return last.Flow == arch.Return && s.regs[last.Through].base == returnAddress && s.regs[a.sp] == a.cfa() && a.restored(&s)
}
