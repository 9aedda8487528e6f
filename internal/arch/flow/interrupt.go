package flow

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// The entry of an interrupt handler says nothing: the CPU may have pushed an error code, and a vector
// may have built half of the frame. So a handler is followed forwards, to the instruction that resumes
// the interrupted code.

var noRule = &unwind.Rule{End: stack.EndNoRule}

// handlesInterrupt reports whether the code at pc ends by resuming interrupted code, and never returns.
func (a *Analyzer) handlesInterrupt(extent Extent, pc stack.PC) bool {
	if !a.module.BareMetal {
		return false
	}
	from := pc.Addr()
	if extent.bounded() {
		from = extent.Start
	}
	resumes, ok := a.handlers[from]
	if !ok {
		s := a.handlerSearch()
		s.atResume = func(*path, *arch.Inst) bool { resumes = true; return false }
		s.atExit = func(p *path, inst *arch.Inst) bool {
			returns := inst.Flow == arch.Return && p.regs[inst.Through].base >= firstInitial
			resumes = resumes && !returns
			return returns
		}
		s.run(s.handlerPath(from))
		a.handlers[from] = resumes
	}
	return resumes
}

func (a *Analyzer) handlerSearch() *search {
	s := &search{machine: a.machine, a: a, budget: maxCalleeSteps}
	s.restore(s.Scratch)
	s.loads = new([]value)
	// A handler is written to go on even after a call that, in this image, never returns.
	s.atCall = func(p *path, inst *arch.Inst) outcome {
		if a.endsCode(p.addr) || a.calleeOf(inst).outcome == neverReturns && !a.extentAt(p.addr).bounded() {
			return neverReturns
		}
		return returns
	}
	s.atExit = func(*path, *arch.Inst) bool { return false }
	return s
}

func (s *search) handlerPath(addr uint64) path {
	p := path{addr: addr}
	for _, reg := range slices.Concat(s.preserved, []unwind.Reg{s.sp, arch.ExceptionPC}) {
		p.regs[reg] = initial(reg)
	}
	return p
}

// toResume returns the rule at a pc in a handler. It is a guess if the ways out of it disagree.
func (a *Analyzer) toResume(pc stack.PC) *unwind.Rule {
	s := a.handlerSearch()
	start := s.handlerPath(pc.Addr())
	if pc.IsReturn() {
		s.call(&start.state, s.Preserved)
	}
	var found shape
	s.atResume = func(p *path, inst *arch.Inst) bool {
		switch sh := s.shapeAtResume(p, inst); {
		case sh == shape{}:
		case found == shape{}:
			found = sh
		case sh.cfa != found.cfa || sh.cfaPlus != found.cfaPlus || sh.ret != found.ret:
			found.via = stack.ViaGuess
		}
		return found.via == stack.ViaGuess
	}
	s.run(start)
	if found == (shape{}) {
		return noRule
	}
	rule := s.rule(&found)
	rule.Interrupted, rule.SwitchesStack = true, true
	if found.ret == (Place{how: inRegister, reg: arch.ExceptionPC}) {
		rule.Return = unwind.FromExpression(exceptionPC{})
	}
	if a.InterruptedSP != (unwind.Recipe{}) {
		rule.Saved = append(rule.Saved, unwind.Saved{Reg: a.sp, Recipe: a.InterruptedSP})
	}
	return rule
}

func (s *search) shapeAtResume(p *path, inst *arch.Inst) shape {
	cfa := p.regs[s.sp]
	sh := shape{via: stack.ViaRuntime, ret: s.origin(p.regs[inst.Through], cfa)}
	sh.cfa, sh.cfaPlus = s.originOfCFA(cfa)
	if sh.cfa.how == nowhere || sh.ret.how == nowhere || sh.ret.reg == arch.ExceptionPC && sh.ret.off != 0 {
		return shape{}
	}
	for i, reg := range s.preserved {
		if at := s.origin(p.regs[reg], cfa); at.reg != arch.ExceptionPC {
			sh.saved[i] = at
		}
	}
	return sh
}

type exceptionPC struct{}

func (exceptionPC) Eval(frame *unwind.Cursor, _ uint64) (uint64, bool) {
	return frame.ExceptionPC(), frame.ExceptionPC() != 0
}
