package flow

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var root = &unwind.Rule{End: stack.EndComplete}

func (a *Analyzer) isRoot(pc stack.PC) bool {
	if a.module.Entry == 0 {
		return false
	}
	if a.roots == nil {
		a.roots = a.reachedFromEntry()
	}
	return a.roots[pc]
}

// reachedFromEntry returns the instructions that run from the entry point without a call between.
// It returns none if that code returns: a library's entry point is often just its first function.
func (a *Analyzer) reachedFromEntry() map[stack.PC]bool {
	const maxRootSteps = 512
	reached, called := map[stack.PC]bool{}, map[uint64]bool{}
	var inst arch.Inst
	for pending := []uint64{a.module.Entry}; len(pending) > 0 && len(reached) < maxRootSteps; {
		addr := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if reached[stack.ExactPC(addr)] || called[addr] {
			continue
		}
		a.decode(addr, &inst)
		next := addr + uint64(inst.Len)
		reached[stack.ExactPC(addr)] = inst.Flow != arch.Invalid
		switch inst.Flow {
		case arch.Return:
			return map[stack.PC]bool{}
		case arch.Call:
			called[inst.Target], reached[stack.ReturnAddress(next)] = true, true
			if a.calleeOf(&inst).outcome == neverReturns {
				continue
			}
		case arch.Jump, arch.Branch, arch.BranchIfEqual, arch.BranchIfUnequal:
			if !inst.Indirect {
				pending = append(pending, inst.Target)
			}
		}
		if inst.Flow.FallsThrough() && !a.startsFunction(next) {
			pending = append(pending, next)
		}
	}
	return reached
}
