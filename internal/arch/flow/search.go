package flow

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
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

// pathFrom returns one on which every register still has its first value.
func pathFrom(addr uint64) path {
	p := path{addr: addr}
	for reg := range unwind.Reg(unwind.NumRegs) {
		p.regs[reg] = initial(reg)
	}
	return p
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
