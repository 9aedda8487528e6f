package tracker

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// walkers are what one goroutine needs to walk the user's side of any sample.
type walkers struct {
	native *unwind.Walker
	narrow *unwind.Walker // nil until 32-bit code is sampled
	chains *chain.Checker
	trace  stack.Trace
}

func newWalkers(cpu *unwind.CPU) walkers {
	native := unwind.NewWalker(cpu)
	return walkers{native: native, chains: chain.NewChecker(cpu, native)}
}

// walk returns a trace that is valid until the next.
func (w *walkers) walk(sample *capture.Sample, space unwind.Space) *stack.Trace {
	trace := &w.trace
	trace.Locations = trace.Locations[:0]
	switch sample.User {
	case capture.UserCaptured:
		w.native.Walk(space, &sample.Snapshot, trace)
	case capture.UserX86:
		if w.narrow == nil {
			w.narrow = unwind.NewWalker(i386.CPU{}.Layout())
		}
		i386.FromWide(&sample.Snapshot.Regs)
		w.narrow.Walk(space, &sample.Snapshot, trace)
	case capture.UserChain:
		w.chains.Check(space, sample.Snapshot.Time, sample.Chain, sample.ChainCut, trace)
	case capture.UserNone:
		trace.End = stack.EndComplete
	case capture.UserGone:
		trace.End = stack.EndMemoryMissing
	case capture.UserForeign:
		trace.End = stack.EndNoRule
	}
	return trace
}

// walkLast returns a trace to keep. Most threads end without another sample, so it is not interned: naming its frames has a cost.
func (w *walkers) walkLast(sample *capture.Sample, space unwind.Space) *stack.Trace {
	trace := w.walk(sample, space)
	return &stack.Trace{Locations: slices.Clone(trace.Locations), End: trace.End}
}

func (w *walkers) forgetRuntimes() {
	w.native.ForgetRuntimes()
	if w.narrow != nil {
		w.narrow.ForgetRuntimes()
	}
}
