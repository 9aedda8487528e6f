// Package listing shows the source of a function, with the weight of each line.
package listing

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A part is the lines that a function has in one file, wherever it is inlined and however it is compiled.
type part struct {
	logical.Load
	exact int64       // of the total, what is in stacks with no doubt
	frame stack.Frame // the first
	lines map[int]*logical.Load
}

type partKey struct{ name, file, module string }

// weigh returns the parts of the chosen functions, the heaviest first, and the weight of all stacks.
func weigh(p *profile.Profile, filter stack.Filter, chosen func(name string) bool, stackOf func(*profile.Sample) profile.StackID) (parts []*part, whole int64) {
	stacks := logical.New(p, filter)
	isChosen := make([]bool, stacks.FunctionCount())
	for function := range isChosen {
		isChosen[function] = chosen(stacks.Describe(int32(function)).Name)
	}
	known := map[partKey]*part{}
	partOf := func(id logical.FrameID) *part {
		f := stacks.Describe(stacks.Function(id))
		key := partKey{f.Name, f.File, logical.ModuleName(f.Module)}
		if known[key] == nil {
			known[key] = &part{frame: *stacks.Frame(id), lines: map[int]*logical.Load{}}
			parts = append(parts, known[key])
		}
		return known[key]
	}
	for i := range p.Samples {
		weight := p.Weight(&p.Samples[i])
		whole += weight
		calls, end := stacks.Stack(stackOf(&p.Samples[i]))
		for depth, call := range calls {
			if !isChosen[stacks.Function(call.Frame)] {
				continue
			}
			isLeaf := depth == len(calls)-1
			part := partOf(call.Frame)
			if part.Add(i+1, weight, isLeaf) && logical.IsExact(calls, end) {
				part.exact += weight
			}
			line := max(int(stacks.Line(call.Frame)), 0)
			if part.lines[line] == nil {
				part.lines[line] = &logical.Load{}
			}
			part.lines[line].Add(i+1, weight, isLeaf)
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.Total, a.Total) })
	return parts, whole
}
