package logical

import "github.com/truestack-dev/truestack/internal/profile/hashindex"

// Root is the node of a [Tree] that stands for the empty path.
const Root = 0

// A Tree merges paths of numbers, so that a path costs only what it shares with no other. Nodes are
// numbered in order of first use, so a parent comes before its children.
type Tree struct {
	Nodes []Edge

	index hashindex.Index
	path  []int32 // the nodes of the last path, most of which the next one shares
}

// An Edge is how a node is reached.
type Edge struct{ Parent, Label int32 }

// NewTree returns a tree of only a root, with room for that many more nodes.
func NewTree(room int) *Tree {
	return &Tree{Nodes: append(make([]Edge, 0, room+markerRoom), Edge{Parent: -1, Label: -1}), index: hashindex.New(room)}
}

// Add returns the node of each label of a path. They are valid until the next call.
func (t *Tree) Add(labels []int32) []int32 {
	shared := 0
	for shared < min(len(labels), len(t.path)) && t.Nodes[t.path[shared]].Label == labels[shared] {
		shared++
	}
	t.path = t.path[:shared]
	// The hash does not depend on what the index holds, so no lookup waits for the one before it.
	var hash uint64
	for depth, label := range labels {
		hash = hashindex.Mix(hash, uint64(label))
		if depth >= shared {
			t.path = append(t.path, t.child(hash, Edge{t.last(), label}))
		}
	}
	return t.path
}

// Leaf is Add for a caller that wants only the last node.
func (t *Tree) Leaf(labels []int32) int32 {
	t.Add(labels)
	return t.last()
}

func (t *Tree) last() int32 {
	if len(t.path) == 0 {
		return Root
	}
	return t.path[len(t.path)-1]
}

// The root is never looked for, so the index counts from the node after it.
func (t *Tree) child(hash uint64, e Edge) int32 {
	number, found := t.index.Find(hash, func(i int32) bool { return t.Nodes[i+1] == e })
	if !found {
		number, t.Nodes = t.index.Add(hash), append(t.Nodes, e)
	}
	return number + 1
}

// Finish frees what only Add needs.
func (t *Tree) Finish() { t.index, t.path = hashindex.Index{}, nil }

// Children lists the children of every node of a finished tree.
type Children struct{ starts, nodes []int32 }

// Children finishes the tree.
func (t *Tree) Children() Children {
	t.Finish()
	c := Children{starts: make([]int32, len(t.Nodes)+1), nodes: make([]int32, len(t.Nodes)-1)}
	for _, e := range t.Nodes[1:] {
		c.starts[e.Parent]++
	}
	for node := range t.Nodes {
		c.starts[node+1] += c.starts[node]
	}
	// Each start is now the end of its list, and moves back as that is filled.
	for node := len(t.Nodes) - 1; node > Root; node-- {
		start := &c.starts[t.Nodes[node].Parent]
		*start--
		c.nodes[*start] = int32(node)
	}
	return c
}

// Of returns a node's children, in order of first use.
func (c Children) Of(node int32) []int32 { return c.nodes[c.starts[node]:c.starts[node+1]] }
