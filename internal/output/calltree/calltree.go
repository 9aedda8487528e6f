// Package calltree merges a profile's stacks by function name, and those of its base with them.
package calltree

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Node is a function under one chain of others.
type Node struct {
	*logical.Function         // the first that had this name
	Self, Total, Base int64   // Base is the total in the base profile
	Children          []*Node // the heaviest first
}

// A Tree holds some stacks of a profile.
type Tree struct {
	Root             *Node
	Whole, BaseWhole int64 // the weights of all stacks, in the tree or not
	Inverted         bool  // a node's children are its callers
}

// Share returns a node's part of the whole profile.
func (t *Tree) Share(n *Node) float64 { return float64(n.Total) / float64(max(t.Whole, 1)) }

// Growth returns how much larger that is than in the base.
func (t *Tree) Growth(n *Node) float64 {
	return t.Share(n) - float64(n.Base)/float64(max(t.BaseWhole, 1))
}

// TopDown returns the tree of all stacks, from their roots.
func TopDown(p *profile.Profile, filter stack.Filter) *Tree { return build(p, filter, nil) }

// Callers returns the tree of the callers of the chosen functions. In a stack that holds several of
// them, the innermost counts.
func Callers(p *profile.Profile, filter stack.Filter, chosen func(name string) bool) *Tree {
	return build(p, filter, chosen)
}

type edge struct {
	parent *Node
	name   string
}

func build(p *profile.Profile, filter stack.Filter, callee func(string) bool) *Tree {
	t := &Tree{Root: &Node{Function: &logical.Function{Name: "all", Marker: true}}, Inverted: callee != nil}
	nodes := map[edge]*Node{}
	t.Whole = t.add(p, filter, callee, nodes, func(n *Node, weight int64, isLast bool) {
		if n.Total += weight; isLast {
			n.Self += weight
		}
	})
	if p.Base != nil {
		t.BaseWhole = t.add(p.Base, filter, callee, nodes, func(n *Node, weight int64, _ bool) { n.Base += weight })
	}
	for e, node := range nodes {
		e.parent.Children = append(e.parent.Children, node)
	}
	heaviest := func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(b.Base, a.Base), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(t.Root.Children, heaviest)
	for _, node := range nodes {
		slices.SortFunc(node.Children, heaviest)
	}
	return t
}

func (t *Tree) add(p *profile.Profile, filter stack.Filter, callee func(string) bool, nodes map[edge]*Node, count func(*Node, int64, bool)) (whole int64) {
	functions := logical.NewTable(logical.New(p, filter), func(f *logical.Function) logical.Function { return *f })
	var path []int32
	for i := range p.Samples {
		weight := logical.Weight(p, &p.Samples[i])
		whole += weight
		path = functions.Path(path[:0], p.Samples[i].Stack)
		start := 0
		if t.Inverted {
			slices.Reverse(path)
			if start = slices.IndexFunc(path, func(f int32) bool { return callee(functions.Values[f].Name) }); start < 0 {
				continue
			}
		}
		node := t.Root
		for _, index := range path[start:] {
			count(node, weight, false)
			e := edge{node, functions.Values[index].Name}
			if node = nodes[e]; node == nil {
				node = &Node{Function: new(functions.Values[index])}
				nodes[e] = node
			}
		}
		count(node, weight, true)
	}
	return whole
}
