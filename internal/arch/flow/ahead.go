package flow

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const (
	maxCalleeSteps = 2000
	maxCalleeDepth = 2
	maxAheadSteps  = 20000
)

// A search follows one path after another from some address, and never merges them.
type search struct {
	machine
	a       *Analyzer
	budget  int
	pending []path // taken from the end
	later   []path // taken from the start, once nothing is pending
	seen    map[visit]struct{}
	// atCall says whether to go on after a call now, later or never. atExit gets each return and
	// each jump to an unknown place, and returns true to end the search.
	atCall func(p *path, inst *arch.Inst) outcome
	atExit func(p *path, inst *arch.Inst) bool
	// atResume, if set, is like atExit for returns from interrupts.
	atResume func(p *path, inst *arch.Inst) bool
	// atStep, if set, gets each instruction after its effects, and returns true to end the path.
	atStep func(p *path, inst *arch.Inst) bool
}

type path struct {
	addr uint64
	state
	branched bool
	doubtful bool  // a call on the way is not known to return
	callSP   value // at the latest such call
}

type visit struct {
	addr uint64
	sp   value
}

// run reports whether it followed every path to its end.
func (s *search) run(start path) bool {
	s.seen, s.pending = map[visit]struct{}{}, []path{start}
	for s.budget > 0 {
		var p path
		switch last := len(s.pending) - 1; {
		case last >= 0:
			p, s.pending = s.pending[last], s.pending[:last]
		case len(s.later) > 0:
			p, s.later = s.later[0], s.later[1:]
		default:
			return true
		}
		if s.follow(&p) {
			break
		}
	}
	return false
}

func (s *search) firstVisit(addr uint64, p *path) bool {
	before := len(s.seen)
	v := visit{addr: addr}
	if !s.generated { // which pushes arguments in loops
		v.sp = p.regs[s.sp]
	}
	s.seen[v] = struct{}{}
	return len(s.seen) > before
}

func (s *search) follow(p *path) (done bool) {
	var inst arch.Inst
	for ; s.budget > 0; s.budget-- {
		s.a.decode(p.addr, &inst)
		if !s.execute(&p.state, &inst) && !s.generated {
			return false
		}
		if s.atStep != nil && s.atStep(p, &inst) {
			return false
		}
		if targets, _ := s.a.cases(p.addr, &inst); len(targets) > 0 {
			for _, p.addr = range targets {
				p.branched = true
				if s.firstVisit(p.addr, p) {
					s.pending = append(s.pending, *p)
				}
			}
			return false
		}
		p.addr += uint64(inst.Len)
		switch inst.Flow {
		case arch.Next:
		case arch.Call:
			if inst.Inline {
				if !s.a.runInline(&s.machine, &inst, &p.state) {
					return false
				}
				continue
			}
			s.call(&p.state, s.Preserved)
			switch s.atCall(p, &inst) {
			case neverReturns:
				return false
			case mayReturn:
				s.later = append(s.later, *p)
				return false
			case returns:
			}
		case arch.Branch, arch.BranchIfEqual, arch.BranchIfUnequal:
			p.branched = true
			taken := *p
			taken.addr = inst.Target
			s.branch(&inst, &taken.state, &p.state)
			if s.firstVisit(taken.addr, &taken) {
				s.pending = append(s.pending, taken)
			}
			if !s.firstVisit(p.addr, p) {
				return false
			}
		case arch.Jump:
			if inst.Indirect {
				return s.atExit(p, &inst)
			}
			p.addr = inst.Target
			if !s.firstVisit(p.addr, p) {
				return false
			}
		case arch.Return:
			return s.atExit(p, &inst)
		case arch.Stop, arch.Invalid:
			return inst.Resumes && s.atResume != nil && s.atResume(p, &inst)
		}
	}
	return false
}

// An outcome is whether a call comes back.
type outcome uint8

const (
	mayReturn outcome = iota
	returns
	neverReturns
)

// A callee is what a caller needs to know of a function.
type callee struct {
	outcome outcome
	pops    int32
}

func (a *Analyzer) calleeOf(call *arch.Inst) callee { return a.calleeWithin(call, maxCalleeDepth) }

func (a *Analyzer) calleeWithin(call *arch.Inst, depth int) callee {
	if call.Indirect {
		return callee{outcome: a.throughSlot(call.Target)}
	}
	result, ok := a.callees[call.Target]
	if ok {
		return result
	}
	if data, _ := a.text.Loaded(call.Target); len(data) == 0 {
		return result
	}
	if depth == 0 {
		return result
	}
	if slot, ok := a.stubSlot(call.Target); ok {
		return callee{outcome: a.throughSlot(slot)}
	}
	result = a.searchCallee(call.Target, depth, false)
	if result.outcome == mayReturn {
		result = a.searchCallee(call.Target, depth, true)
	}
	if result.outcome != mayReturn || depth == maxCalleeDepth {
		a.callees[call.Target] = result
	}
	return result
}

// searchCallee looks for one path through a function that ends in a proper return. Unless it is
// careful it takes the calls on the way to return: where one does not, the path runs on with the
// wrong stack pointer, and so is not proper.
func (a *Analyzer) searchCallee(entry uint64, depth int, careful bool) callee {
	result := callee{outcome: neverReturns}
	s := search{machine: a.machine, a: a, budget: maxCalleeSteps}
	s.atCall = func(p *path, inst *arch.Inst) outcome {
		if _, startsFrame := a.afterPadding(p.addr); startsFrame || a.endsCode(p.addr) {
			return neverReturns
		}
		if careful && a.calleeWithin(inst, depth-1).outcome == neverReturns {
			return neverReturns
		}
		return returns
	}
	s.atExit = func(p *path, inst *arch.Inst) bool {
		_, depthKnown := s.depth(&p.state)
		switch {
		case p.regs[inst.Through].base == returnAddress:
			result = callee{returns, inst.Pops}
		case inst.Flow == arch.Return && depthKnown:
		case inst.Target == 0 || s.frameless(&p.state) && a.throughSlot(inst.Target) != neverReturns:
			result.outcome = mayReturn
		}
		return result.outcome == returns
	}
	if !s.run(path{addr: entry, state: *s.atEntry()}) && result.outcome != returns {
		result.outcome = mayReturn
	}
	return result
}

// spares reports whether the function called has no instruction that writes a register.
func (a *Analyzer) spares(call *arch.Inst, reg unwind.Reg) bool {
	var inst arch.Inst
	seen := map[uint64]bool{}
	for pending := []uint64{call.Target}; len(pending) > 0; {
		addr := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[addr] {
			continue
		}
		seen[addr] = true
		a.decode(addr, &inst)
		if call.Indirect || inst.Indirect || inst.Flow == arch.Invalid || inst.Writes().Has(reg) || len(seen) > maxCalleeSteps {
			return false
		}
		if inst.Target != 0 {
			pending = append(pending, inst.Target)
		}
		if inst.Flow != arch.Jump && inst.Flow < arch.Return {
			pending = append(pending, addr+uint64(inst.Len))
		}
	}
	return true
}

func (a *Analyzer) stubSlot(addr uint64) (uint64, bool) {
	if linker, ok := a.cpu.(arch.Linker); ok {
		return linker.StubSlot(a.text, addr)
	}
	return 0, false
}

func (a *Analyzer) throughSlot(slot uint64) outcome {
	if slot != 0 && a.module.NeverReturns != nil && a.module.NeverReturns(slot) {
		return neverReturns
	}
	return mayReturn
}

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
	start := path{addr: pc.Addr()}
	if pc.IsReturn() {
		var ok bool
		start.addr, ok = a.callBefore(pc.Addr())
		if !ok {
			return nil
		}
	}
	for reg := range unwind.Reg(unwind.NumRegs) {
		start.regs[reg] = initial(reg)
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
	sh.cfa = s.origin(cfa, value{})
	if cfa.base >= firstLoaded {
		sh.cfa, sh.cfaPlus = s.origin(value{base: cfa.base}, value{}), cfa.off
	}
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
