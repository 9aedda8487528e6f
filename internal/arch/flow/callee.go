package flow

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	maxCalleeSteps = 2000
	maxCalleeDepth = 2
)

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
		if inst.Flow.FallsThrough() {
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
