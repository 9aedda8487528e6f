package logical

import (
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Namer gives the stacks of a profile as the numbers of their names, in a numbering that it may
// share with the namer of another profile.
type Namer struct {
	*Stacks
	names      *Numbering[string]
	spell      func(name string) string
	byFunction []int32 // the number plus one
}

// NewNamer returns a namer that numbers each name as spell gives it.
func NewNamer(p *profile.Profile, filter stack.Filter, names *Numbering[string], spell func(string) string) *Namer {
	stacks := New(p, filter)
	names.Grow(stacks.FunctionCount())
	return &Namer{Stacks: stacks, names: names, spell: spell, byFunction: make([]int32, stacks.FunctionCount())}
}

// Of returns the number of a frame's name.
func (n *Namer) Of(frame FrameID) int32 {
	function := n.Function(frame)
	if n.byFunction[function] == 0 {
		n.byFunction[function] = n.OfMarker(n.Describe(function).Name) + 1
	}
	return n.byFunction[function] - 1
}

// OfMarker returns the number of any name.
func (n *Namer) OfMarker(name string) int32 { return n.names.Add(n.spell(name)) }
