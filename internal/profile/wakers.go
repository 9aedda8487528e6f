package profile

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// A wait and its waker are one stack, so that every format holds them: the waiter's frames, a mark, and
// then the waker's as if the mark had called them.

// InternWaker returns the ID of a waker's stack under the mark. The ID is of use only to [Builder.Woken].
func (b *Builder) InternWaker(waker *stack.Trace) StackID {
	mark := marks.WakeLocation(marks.WokenBy)
	if waker.End != stack.EndComplete { // a stack has only the waiter's end, but a guess says that callers are missing
		mark.Via = stack.ViaGuess
	}
	waker.Locations = append(waker.Locations, mark)
	return StackID{Leaf: b.Intern(waker).Leaf, End: stack.EndComplete}
}

// Woken returns the stack of a wait with that of its waker.
func (b *Builder) Woken(waiter, waker StackID) StackID {
	pair := [2]StackID{waiter, waker}
	if id, ok := b.woken[pair]; ok {
		return id
	}
	p, joined := b.profile, stack.Trace{End: waiter.End}
	for _, node := range []NodeID{waker.Leaf, waiter.Leaf} {
		for ; node != NoNode; node = p.Nodes[node].Caller {
			joined.Locations = append(joined.Locations, p.Locations[p.Nodes[node].Location].Location)
		}
	}
	if b.woken == nil {
		b.woken = map[[2]StackID]StackID{}
	}
	b.woken[pair] = b.Intern(&joined)
	return b.woken[pair]
}

// OwnStack returns a sample's stack without its waker, whose time it is not.
func (p *Profile) OwnStack(sample *Sample) StackID {
	id := sample.Stack
	if p.CountsWaits() {
		id.Leaf = p.Waiter(id.Leaf)
	}
	return id
}

// Waiter returns the leaf of a stack without its waker.
func (p *Profile) Waiter(leaf NodeID) NodeID {
	for node := leaf; node != NoNode; node = p.Nodes[node].Caller {
		if symbols := p.Locations[p.Nodes[node].Location].Symbols; len(symbols) > 0 && symbols[0].Function == marks.WokenBy {
			return p.Nodes[node].Caller
		}
	}
	return leaf
}
