// Package calltree merges a profile's stacks by function name, and those of its base with them.
package calltree

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/compare"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Node is a function under one chain of others. A tree makes them on demand: few are ever shown.
type Node struct {
	Name              string
	Self, Total, Base int64 // Base is the total in the base profile
	id                int32
	Look
}

// A Look is how the first function with a node's name there is drawn.
type Look struct {
	Kind            stack.Kind
	Inlined, Marker bool
}

// A Tree holds some stacks of a profile.
type Tree struct {
	Root             Node
	Whole, BaseWhole int64         // the weights of all stacks, in the tree or not
	Scale            compare.Scale // has no amounts without a base
	Inverted         bool          // a node's children are its callers

	names        logical.Numbering[string]
	paths        *logical.Tree
	children     logical.Children
	looks        []Look  // by node
	totals, base []int64 // by node; base is nil without one
}

// Share returns a node's part of the whole profile.
func (t *Tree) Share(n Node) float64 { return float64(n.Total) / float64(max(t.Whole, 1)) }

// Growth returns how much larger that is than in the base.
func (t *Tree) Growth(n Node) float64 {
	return t.Share(n) - float64(n.Base)/float64(max(t.BaseWhole, 1))
}

// Children returns those of a node's children that are wanted, the heaviest first.
func (t *Tree) Children(parent Node, wanted func(Node) bool) (children []Node) {
	for _, id := range t.children.Of(parent.id) {
		if n := t.node(id, t.names.Values[t.paths.Nodes[id].Label]); wanted(n) {
			children = append(children, n)
		}
	}
	slices.SortFunc(children, func(a, b Node) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(b.Base, a.Base), cmp.Compare(a.Name, b.Name))
	})
	return children
}

// IsEmpty reports whether the tree holds no stack.
func (t *Tree) IsEmpty() bool { return len(t.paths.Nodes) == 1 }

func (t *Tree) node(id int32, name string) Node {
	n := Node{Name: name, Self: t.totals[id], Total: t.totals[id], id: id, Look: t.looks[id]}
	for _, child := range t.children.Of(id) {
		n.Self -= t.totals[child]
	}
	if t.base != nil {
		n.Base = t.base[id]
	}
	return n
}

// TopDown returns the tree of all stacks, from their roots.
func TopDown(p *profile.Profile, filter stack.Filter) *Tree { return build(p, filter, nil) }

// Callers returns the tree of the callers of the chosen functions. In a stack that holds several of
// them, the innermost counts.
func Callers(p *profile.Profile, filter stack.Filter, chosen func(name string) bool) *Tree {
	return build(p, filter, chosen)
}

func build(p *profile.Profile, filter stack.Filter, callee func(string) bool) *Tree {
	t := &Tree{Inverted: callee != nil, paths: logical.NewTree(len(p.Nodes)), looks: []Look{{Marker: true}}}
	leaves := t.add(p, filter, callee)
	var baseLeaves []int32
	if p.Base != nil {
		baseLeaves = t.add(p.Base, filter, callee)
	}
	t.children = t.paths.Children()
	t.totals, t.Whole = t.sum(p, leaves)
	if p.Base != nil {
		t.base, t.BaseWhole = t.sum(p.Base, baseLeaves)
		t.Scale = compare.NewScale(p)
	}
	t.Root = t.node(logical.Root, "all")
	return t
}

// add returns the node at which each sample ends, which is the root for one that is not in the tree.
func (t *Tree) add(p *profile.Profile, filter stack.Filter, callee func(string) bool) []int32 {
	namer := logical.NewNamer(p, filter, &t.names, func(name string) string { return name })
	leaves := make([]int32, len(p.Samples))
	var steps, path []int32 // a step is a frame, or the complement of a marker's name
	for i := range p.Samples {
		steps = namer.Path(steps[:0], p.Samples[i].Stack, func(f logical.FrameID) int32 { return int32(f) }, func(name string) int32 { return ^namer.OfMarker(name) })
		if t.Inverted {
			slices.Reverse(steps)
		}
		path = path[:0]
		for _, step := range steps {
			name := ^step
			if step >= 0 {
				name = namer.Of(logical.FrameID(step))
			}
			if len(path) > 0 || !t.Inverted || callee(t.names.Values[name]) {
				path = append(path, name)
			}
		}
		for depth, node := range t.paths.Add(path) {
			if int(node) == len(t.looks) {
				t.looks = append(t.looks, lookOf(namer.Stacks, steps[len(steps)-len(path)+depth]))
			}
			leaves[i] = node
		}
	}
	return leaves
}

func lookOf(stacks *logical.Stacks, step int32) Look {
	if step < 0 {
		return Look{Marker: true}
	}
	frame := stacks.Frame(logical.FrameID(step))
	return Look{Kind: frame.Kind, Inlined: frame.Inlined}
}

func (t *Tree) sum(p *profile.Profile, leaves []int32) (totals []int64, whole int64) {
	totals = make([]int64, len(t.paths.Nodes))
	for i, leaf := range leaves {
		weight := p.Weight(&p.Samples[i])
		whole += weight
		if leaf != logical.Root {
			totals[leaf] += weight
		}
	}
	for node := len(totals) - 1; node > logical.Root; node-- {
		totals[t.paths.Nodes[node].Parent] += totals[node]
	}
	return totals, whole
}
