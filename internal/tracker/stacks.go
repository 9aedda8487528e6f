package tracker

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// A stackBuilder walks each sample, joins its kernel frames on, and adds it to a profile.
type stackBuilder struct {
	walker  *unwind.Walker
	narrow  *unwind.Walker // nil until 32-bit code is sampled
	chains  *chain.Checker
	builder *profile.Builder
	kernel  *stack.Module
	trace   stack.Trace

	limit             uint64 // on the copy of one stack
	samples, complete uint64
	cuts              Cuts
}

// Cuts counts the walks that ran out of copied stack.
type Cuts struct {
	AtLimit   uint64 // more was there to be copied
	Elsewhere uint64
}

func (b *stackBuilder) noteCut(snapshot *unwind.Snapshot) {
	const slack = 4 << 10 // the kernel shortens a perf event's copy to make room for the rest of its record
	var start, end uint64
	for _, region := range snapshot.Regions {
		// Pages that were never touched are holes in the copy of one stack.
		if end == 0 || region.Addr < end || region.Addr-start > b.limit {
			start = region.Addr
		}
		end = region.Addr + uint64(len(region.Data))
		if end-start+min(slack, b.limit/2) >= b.limit {
			b.cuts.AtLimit++
			return
		}
	}
	b.cuts.Elsewhere++
}

// walkUser leaves the user's side of a sample in b.trace.
func (b *stackBuilder) walkUser(sample *capture.Sample, space unwind.Space) {
	trace := &b.trace
	trace.Locations = trace.Locations[:0]
	switch sample.User {
	case capture.UserCaptured:
		b.walker.Walk(space, &sample.Snapshot, trace)
	case capture.UserX86:
		if b.narrow == nil {
			b.narrow = unwind.NewWalker(i386.CPU{}.Layout())
		}
		i386.FromWide(&sample.Snapshot.Regs)
		b.narrow.Walk(space, &sample.Snapshot, trace)
	case capture.UserChain:
		b.chains.Check(space, sample.Snapshot.Time, sample.Chain, sample.ChainCut, trace)
	case capture.UserNone:
		trace.End = stack.EndComplete
	case capture.UserGone:
		trace.End = stack.EndMemoryMissing
	case capture.UserForeign:
		trace.End = stack.EndNoRule
	}
}

// walkLast interns nothing: most threads end without another sample, and naming their frames has a cost.
func (b *stackBuilder) walkLast(sample *capture.Sample, space unwind.Space) *stack.Trace {
	b.walkUser(sample, space)
	return &stack.Trace{Locations: slices.Clone(b.trace.Locations), End: b.trace.End}
}

// walk takes the stack with which the thread is ending, or nil.
func (b *stackBuilder) walk(sample *capture.Sample, space unwind.Space, last *stack.Trace) profile.StackID {
	trace := &b.trace
	b.walkUser(sample, space)
	if sample.User == capture.UserGone && last != nil {
		trace.Locations = append(trace.Locations, last.Locations...)
		trace.End = last.End
	}
	if trace.End == stack.EndMemoryMissing && sample.User != capture.UserGone {
		b.noteCut(&sample.Snapshot)
	}
	if sample.KernelCut {
		marks.CutKernel(trace)
	}
	b.prependKernel(sample.Kernel)
	id := b.builder.Intern(trace)
	b.builder.NotePlaces(sample.PID, sample.Snapshot.Time, trace)
	return id
}

func (b *stackBuilder) add(time uint64, sample profile.Sample) {
	b.builder.AddAt(time, sample)
	b.count(sample.Stack)
}

func (b *stackBuilder) count(id profile.StackID) {
	b.samples++
	if id.End == stack.EndComplete {
		b.complete++
	}
}

func (b *stackBuilder) prependKernel(addrs []uint64) {
	if len(addrs) == 0 {
		return
	}
	user := b.trace.Locations
	all := slices.Grow(user, len(addrs))[:len(user)+len(addrs)]
	copy(all[len(addrs):], user)
	for i, addr := range addrs {
		all[i] = stack.Location{Module: b.kernel, PC: stack.ReturnAddress(addr), Kind: stack.KindKernel, Via: stack.ViaTable}
	}
	all[0].PC, all[0].Via = stack.ExactPC(addrs[0]), stack.ViaRegisters
	b.trace.Locations = all
}
