// Package folded writes one line for each distinct stack, as flame graph tools read them.
package folded

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type line struct {
	leaf   int32
	weight int64
	base   float64
}

// A sheet is the lines to write, whose names are shared in a tree.
type sheet struct {
	names logical.Numbering[string]
	tree  *logical.Tree
	lines []line
}

// Write writes the filtered stacks, root first, with equal ones summed, in byte order. If the profile
// has a base, each line has two weights: first the base's, scaled to the same total.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	s := sheet{tree: logical.NewTree(len(p.Nodes))}
	total := s.add(p, filter)
	if p.Base != nil {
		baseTotal := s.add(p.Base, filter)
		for i := len(p.Samples); i < len(s.lines); i++ {
			l := &s.lines[i]
			l.weight, l.base = 0, float64(l.weight)*float64(total)/float64(max(baseTotal, 1))
		}
	}
	ranks := s.rank()
	slices.SortFunc(s.lines, func(a, b line) int { return cmp.Compare(ranks[a.leaf], ranks[b.leaf]) })

	out := bufio.NewWriterSize(w, 64<<10)
	var text []byte
	var path []int32
	for i, l := range s.lines {
		if i+1 < len(s.lines) && l.leaf == s.lines[i+1].leaf {
			s.lines[i+1].weight += l.weight
			s.lines[i+1].base += l.base
			continue
		}
		text, path = text[:0], path[:0]
		for node := l.leaf; node != logical.Root; node = s.tree.Nodes[node].Parent {
			path = append(path, node)
		}
		for _, node := range slices.Backward(path) {
			text = append(append(text, s.name(node)...), ';')
		}
		text[len(text)-1] = ' '
		if p.Base != nil {
			text = append(strconv.AppendFloat(text, l.base, 'f', 0, 64), ' ')
		}
		text = append(strconv.AppendInt(text, l.weight, 10), '\n')
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return out.Flush()
}

// add adds a line for each sample.
func (s *sheet) add(p *profile.Profile, filter stack.Filter) (total int64) {
	// The format has no escapes.
	namer := logical.NewNamer(p, filter, &s.names, func(name string) string { return strings.ReplaceAll(terminal.Text(name), ";", ":") })
	s.lines = slices.Grow(s.lines, len(p.Samples))
	var path []int32
	for i := range p.Samples {
		path = namer.Path(path[:0], p.Samples[i].Stack, namer.Of, namer.OfMarker)
		weight := p.Weight(&p.Samples[i])
		s.lines = append(s.lines, line{leaf: s.tree.Leaf(path), weight: weight})
		total += weight
	}
	return total
}

func (s *sheet) name(node int32) string { return s.names.Values[s.tree.Nodes[node].Label] }

// A branch is the stack that ends at a node, or all those that go on from it. Others can come
// between the two, since some bytes sort before the semicolon.
type branch struct {
	node   int32
	goesOn bool
}

// rank returns, for each node, the place of its stack's text in byte order.
func (s *sheet) rank() []int32 {
	children := s.tree.Children()
	ranks, next := make([]int32, len(s.tree.Nodes)), int32(0)
	for pending := []branch{{logical.Root, true}}; len(pending) > 0; {
		last := len(pending) - 1
		b := pending[last]
		pending = pending[:last]
		if !b.goesOn {
			ranks[b.node] = next
			next++
			continue
		}
		for _, child := range children.Of(b.node) {
			pending = append(pending, branch{child, false})
			if len(children.Of(child)) > 0 {
				pending = append(pending, branch{child, true})
			}
		}
		slices.SortFunc(pending[last:], func(a, b branch) int { return s.compare(b, a) })
	}
	return ranks
}

func (s *sheet) compare(a, b branch) int {
	first, second := s.name(a.node), s.name(b.node)
	shared := min(len(first), len(second))
	return cmp.Or(strings.Compare(first[:shared], second[:shared]), cmp.Compare(a.byteAt(first, shared), b.byteAt(second, shared)))
}

// byteAt returns a byte of the branch's text, or -1 at its end.
func (b branch) byteAt(name string, i int) int {
	switch {
	case i < len(name):
		return int(name[i])
	case b.goesOn:
		return ';'
	}
	return -1
}
