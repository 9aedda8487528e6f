package tracker

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A stackBuilder joins the kernel's frames to each walk, and adds it to a profile.
type stackBuilder struct {
	builder *profile.Builder
	kernel  *stack.Module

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

// intern takes the walk of a sample's user side, and makes it the whole stack.
func (b *stackBuilder) intern(sample *capture.Sample, trace *stack.Trace) profile.StackID {
	if trace.End == stack.EndMemoryMissing && sample.User != capture.UserGone {
		b.noteCut(&sample.Snapshot)
	}
	if sample.KernelCut {
		marks.CutKernel(trace)
	}
	b.prependKernel(trace, sample.Kernel)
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

func (b *stackBuilder) prependKernel(trace *stack.Trace, addrs []uint64) {
	if len(addrs) == 0 {
		return
	}
	user := trace.Locations
	all := slices.Grow(user, len(addrs))[:len(user)+len(addrs)]
	copy(all[len(addrs):], user)
	for i, addr := range addrs {
		all[i] = stack.Location{Module: b.kernel, PC: stack.ReturnAddress(addr), Kind: stack.KindKernel, Via: stack.ViaTable}
	}
	all[0].PC, all[0].Via = stack.ExactPC(addrs[0]), stack.ViaRegisters
	trace.Locations = all
}
