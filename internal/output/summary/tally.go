package summary

import (
	"cmp"
	"maps"
	"path"
	"slices"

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

	weight     int64
	functions  []function
	identities []identity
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

type function struct {
	self, total int64
	identity    int32
	lastSample  int32 // plus one; a recursive function counts once in a sample's total
}

type identity struct{ name, module string }

func newTally(p *profile.Profile, filter stack.Filter) *tally {
	// The walk is judged by what it found, however little of that the user wants to see.
	limit := filter.MaxDepth
	filter.MaxDepth = 0
	stacks := logical.New(p, filter)
	identities := logical.NewTable(stacks, func(f *logical.Function) identity { return identity{f.Name, moduleName(f.Module)} })

	t := &tally{faults: map[cause]*fault{}}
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
		t.weigh(identities, calls, int32(i+1), logical.Weight(p, sample))
	}
	t.identities = identities.Values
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
		t.faults[c].modules[cmp.Or(moduleName(outermost.Module), "unknown code")] += sample.Count
	}
}

func (t *tally) weigh(identities *logical.Table[identity], calls []logical.Call, sample int32, weight int64) {
	t.weight += weight
	for i, call := range calls {
		index := identities.Of(call.Frame)
		if int(index) == len(t.functions) {
			t.functions = append(t.functions, function{identity: index})
		}
		f := &t.functions[index]
		if f.lastSample != sample {
			f.lastSample = sample
			f.total += weight
		}
		if i == len(calls)-1 {
			f.self += weight
		}
	}
}

func moduleName(m *stack.Module) string {
	if m == nil {
		return ""
	}
	return path.Base(m.Path)
}

// worstFaults returns the faults, the most common first.
func (t *tally) worstFaults() []*fault {
	return slices.SortedFunc(maps.Values(t.faults), func(a, b *fault) int {
		return cmp.Or(cmp.Compare(b.samples, a.samples), cmp.Compare(a.end, b.end), cmp.Compare(a.detail, b.detail))
	})
}

// hottest returns up to n functions, by their own weight. It uses up t.functions.
func (t *tally) hottest(n int) []function {
	hot := slices.DeleteFunc(t.functions, func(f function) bool { return f.self == 0 })
	slices.SortFunc(hot, func(a, b function) int {
		if a.self != b.self {
			return cmp.Compare(b.self, a.self)
		}
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(t.identities[a.identity].name, t.identities[b.identity].name), cmp.Compare(a.identity, b.identity))
	})
	return hot[:min(n, len(hot))]
}
