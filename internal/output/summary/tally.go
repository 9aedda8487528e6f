package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A tally counts samples by how their stacks ended, and weighs functions.
type tally struct {
	samples  int64
	complete int64
	guessed  int64
	cut      int64 // by the user's depth limit
	faults   map[cause]*fault
	scale    *hot.Scale
}

// A cause is an end reason, told apart where the remedies differ.
type cause struct {
	end    stack.End
	detail detail
}

type detail uint8

const (
	noDetail detail = iota
	noUserStack
	hiddenGuess
)

type fault struct {
	cause
	samples int64
	modules map[string]int64 // samples by the module of the outermost frame
}

func newTally(p *profile.Profile, filter stack.Filter) *tally {
	// The walk is judged by what it found, however little of that the user wants to see.
	limit := filter.MaxDepth
	filter.MaxDepth = 0
	stacks := logical.New(p, filter)
	t := &tally{faults: map[cause]*fault{}, scale: hot.NewScale(stacks)}
	for i := range p.Samples {
		sample := &p.Samples[i]
		calls, end := stacks.Stack(sample.Stack)
		t.samples += sample.Count
		if slices.ContainsFunc(calls, func(c logical.Call) bool { return c.Guessed }) {
			t.guessed += sample.Count
		}
		reachesLimit := limit > 0 && (len(calls) > limit || len(calls) == limit && end == stack.EndDepthLimit)
		if reachesLimit {
			t.cut += sample.Count
			calls = calls[len(calls)-limit:]
		}
		if end == stack.EndComplete {
			t.complete += sample.Count
		} else if end != stack.EndDepthLimit || !reachesLimit {
			t.addFault(p, sample, end)
		}
		t.scale.Add(calls, logical.Weight(p, sample))
	}
	return t
}

func (t *tally) addFault(p *profile.Profile, sample *profile.Sample, end stack.End) {
	var outermost *profile.Location
	for node := sample.Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
		outermost = &p.Locations[p.Nodes[node].Location]
	}
	c := cause{end: end}
	if end != sample.Stack.End {
		c.detail = hiddenGuess
	} else if outermost != nil && outermost.Kind == stack.KindKernel && end == stack.EndMemoryMissing {
		c.detail = noUserStack
	}
	if t.faults[c] == nil {
		t.faults[c] = &fault{cause: c, modules: map[string]int64{}}
	}
	t.faults[c].samples += sample.Count
	if outermost != nil && c.detail == noDetail {
		t.faults[c].modules[cmp.Or(logical.ModuleName(outermost.Module), "unknown code")] += sample.Count
	}
}

// worstFaults returns the faults, the most common first.
func (t *tally) worstFaults() []*fault {
	return slices.SortedFunc(maps.Values(t.faults), func(a, b *fault) int {
		return cmp.Or(cmp.Compare(b.samples, a.samples), cmp.Compare(a.end, b.end), cmp.Compare(a.detail, b.detail))
	})
}
