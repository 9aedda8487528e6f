package flow

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxAheadSteps = 20000

// toReturn runs the code from pc to a return, and sees where that takes its values from.
func (a *Analyzer) toReturn(pc stack.PC) *unwind.Rule {
	rule, ok := a.ahead[pc]
	if !ok {
		rule = a.searchAhead(pc)
		a.ahead[pc] = rule
	}
	return rule
}

func (a *Analyzer) searchAhead(pc stack.PC) *unwind.Rule {
	start := pathFrom(pc.Addr())
	if pc.IsReturn() {
		var ok bool
		start.addr, ok = a.callBefore(pc.Addr())
		if !ok {
			return nil
		}
	}
	var found shape
	s := search{machine: a.machine, a: a, budget: maxAheadSteps}
	s.loads = new([]value)
	s.atCall = func(p *path, inst *arch.Inst) outcome {
		target := a.calleeOf(inst)
		next, startsFrame := a.afterPadding(p.addr)
		if a.endsCode(p.addr) || startsFrame {
			return neverReturns
		}
		if next != p.addr && target.outcome == returns {
			target.outcome = mayReturn
		}
		if target.outcome == mayReturn {
			if !s.alignedWith(p.callSP, p.regs[s.sp]) {
				return neverReturns
			}
			p.doubtful, p.callSP = true, p.regs[s.sp]
		}
		p.set(s.sp, p.regs[s.sp].plus(target.pops))
		return target.outcome
	}
	s.atExit = func(p *path, inst *arch.Inst) bool {
		found = s.shapeAtExit(p, inst)
		return found != shape{}
	}
	s.run(start)
	return a.intern(&found).rule
}

// callBefore finds a call that ends at addr. Where several would, they differ only in their target.
func (a *Analyzer) callBefore(addr uint64) (uint64, bool) {
	const longestCall = 8
	var inst arch.Inst
	for n := longestCall; n > 0; n-- {
		a.decode(addr-uint64(n), &inst)
		if inst.Flow == arch.Call && inst.Len == n {
			return addr - uint64(n), true
		}
	}
	return 0, false
}

// alignedWith reports whether two stack pointers can both be those of calls.
func (m *machine) alignedWith(a, b value) bool {
	return m.CallAlignment == 0 || !a.known() || a.base != b.base || (a.off-b.off)%m.CallAlignment == 0
}

func (s *search) shapeAtExit(p *path, inst *arch.Inst) shape {
	cfa, pc := p.regs[s.sp], p.regs[inst.Through]
	if inst.Flow != arch.Return {
		// A jump through a table of the function's own looks the same as a tail call, unless it
		// goes through a fixed word or the frame has just been taken down.
		if inst.Target == 0 && !s.tookFrameDown(p) {
			return shape{}
		}
		pc = p.regs[s.Link]
		if s.CallPushes {
			pc, cfa = s.load(&p.state, cfa), cfa.plus(s.pushed)
		}
	}
	// Past a call, the frame cannot be empty, and it keeps the alignment.
	if !s.alignedWith(p.callSP, cfa) || p.doubtful && cfa.base == p.callSP.base && cfa.off-s.pushed <= p.callSP.off && s.CallAlignment != 0 {
		return shape{}
	}
	sh := shape{via: stack.ViaAnalysis, ret: s.origin(pc, cfa)}
	sh.cfa, sh.cfaPlus = s.originOfCFA(cfa)
	belowSP := sh.cfa.how == inRegister && sh.cfa.reg == s.sp && (sh.cfa.off < 0 || sh.ret.how == atCFA && sh.cfa.off+sh.ret.off < 0)
	if sh.cfa.how == nowhere || sh.ret.how == nowhere || belowSP {
		return shape{}
	}
	// A return that takes its address or its stack from anywhere else is a switch of context.
	// A saved stack pointer is what code uses whose stack depends on the branches that it takes.
	if sh.cfa.how == atRegister && p.branched || sh.ret.how == atRegister || sh.cfa.reg != s.sp && sh.cfa.reg != s.fp && !s.Preserved.Has(sh.cfa.reg) {
		sh.via = stack.ViaGuess
	}
	for i, reg := range s.preserved {
		sh.saved[i] = s.origin(p.regs[reg], cfa)
	}
	return sh
}

// tookFrameDown reports whether the last word popped was a saved register, or the stack pointer
// has come back from a register, which was then itself restored.
func (s *search) tookFrameDown(p *path) bool {
	sp := p.regs[s.sp]
	for _, reg := range s.preserved {
		if at := s.origin(p.regs[reg], sp); at.how == atCFA && (at.off == -s.word || at.off < 0 && sp.base == initial(reg).base) {
			return true
		}
	}
	return false
}

// originOfCFA also returns what is to be added to a value that was loaded.
func (s *search) originOfCFA(cfa value) (at Place, plus int32) {
	if cfa.base >= firstLoaded {
		return s.origin(value{base: cfa.base}, value{}), cfa.off
	}
	return s.origin(cfa, value{}), 0
}

// origin returns where a value was when the search started.
func (s *search) origin(v, cfa value) Place {
	if v.base < firstInitial {
		return Place{}
	}
	if v.base < firstLoaded {
		return Place{inRegister, unwind.Reg(v.base - firstInitial), v.off}
	}
	switch addr := (*s.loads)[v.base-firstLoaded]; {
	case v.off != 0:
	case addr.base == cfa.base:
		return Place{how: atCFA, off: addr.off - cfa.off}
	case addr.base < firstLoaded:
		return Place{atRegister, unwind.Reg(addr.base - firstInitial), addr.off}
	}
	return Place{}
}
