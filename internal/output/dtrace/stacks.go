package dtrace

import (
	"bufio"
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

const indent = "              "

// An entry is a distinct stack.
type entry struct {
	leaf   int32
	weight int64
	lead   uint64 // the ranks of its first lines, which spare most comparisons a walk of the tree
}

// A listing is stacks whose lines are shared in a tree.
type listing struct {
	lines   []string
	tree    *logical.Tree
	entries []entry
}

func writeStacks(out *bufio.Writer, p *profile.Profile, filter stack.Filter) {
	l := newListing(p, filter)
	l.sort()
	for _, e := range l.entries {
		for node := e.leaf; node != logical.Root; node = l.tree.Nodes[node].Parent {
			_, _ = out.WriteString("\n" + indent)
			_, _ = out.WriteString(l.lines[l.tree.Nodes[node].Label])
		}
		fmt.Fprintf(out, "\n %16d\n", e.weight)
	}
}

func newListing(p *profile.Profile, filter stack.Filter) *listing {
	stacks := logical.New(p, filter)
	var lines logical.Numbering[string]
	lines.Grow(stacks.FrameCount())
	byFrame := make([]int32, stacks.FrameCount()) // the line's number plus one
	lineOf := func(frame logical.FrameID) int32 {
		if byFrame[frame] == 0 {
			byFrame[frame] = lines.Add(spellFrame(stacks.Frame(frame))) + 1
		}
		return byFrame[frame] - 1
	}
	const noLine = -1
	markerOf := func(name string) int32 {
		if name == marks.NoFrames {
			return noLine
		}
		return lines.Add(name)
	}
	l := &listing{tree: logical.NewTree(len(p.Nodes)), entries: make([]entry, len(p.Samples))}
	var path []int32
	for i := range p.Samples {
		path = stacks.Path(path[:0], p.Samples[i].Stack, lineOf, markerOf)
		if path[0] == noLine {
			path = path[:0]
		}
		l.entries[i] = entry{leaf: l.tree.Leaf(path), weight: p.Weight(&p.Samples[i])}
	}
	l.tree.Finish()
	l.lines = lines.Values
	l.sumEqual()
	return l
}

func (l *listing) sumEqual() {
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.leaf, b.leaf) })
	sums := l.entries[:0]
	for _, e := range l.entries {
		if last := len(sums) - 1; last >= 0 && sums[last].leaf == e.leaf {
			sums[last].weight += e.weight
		} else {
			sums = append(sums, e)
		}
	}
	l.entries = sums
}

// sort orders the entries by weight, and then by text.
func (l *listing) sort() {
	nodes, ranks := l.tree.Nodes, l.rankLines()
	width := bits.Len(uint(len(ranks)) | 1)
	for i := range l.entries {
		e := &l.entries[i]
		for node, shift := e.leaf, 64-width; node != logical.Root && shift >= 0; node, shift = nodes[node].Parent, shift-width {
			e.lead |= uint64(ranks[nodes[node].Label]) << shift
		}
	}
	slices.SortFunc(l.entries, func(a, b entry) int {
		if order := cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.lead, b.lead)); order != 0 {
			return order
		}
		x, y := a.leaf, b.leaf
		for x != y && nodes[x].Label == nodes[y].Label {
			x, y = nodes[x].Parent, nodes[y].Parent
		}
		if x == logical.Root || y == logical.Root {
			return cmp.Compare(x, y)
		}
		return cmp.Compare(ranks[nodes[x].Label], ranks[nodes[y].Label])
	})
}

// rankLines counts from 1, so that the end of a stack comes before any line.
func (l *listing) rankLines() []int32 {
	order := make([]int32, len(l.lines))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(l.lines[a], l.lines[b]) })
	ranks := make([]int32, len(order))
	for rank, line := range order {
		ranks[line] = int32(rank) + 1
	}
	return ranks
}
