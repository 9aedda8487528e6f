package summary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A tally weighs stacks by how they ended, and functions. One long wait can outweigh a million short
// ones, so no share goes by the number of samples.
type tally struct {
	samples  int64
	weight   int64
	complete int64
	guessed  int64
	cut      int64 // by the user's depth limit
	faults   map[cause]*share
	unnamed  map[owner]*share
	scale    *hot.Scale

	sizesKnown bool // some formats do not keep those of modules
}

// A share is some of the weight, and the modules that it is blamed on.
type share struct {
	weight  int64
	modules map[string]int64
}

// add takes an empty name if no module is to blame.
func (s *share) add(module string, weight int64) {
	s.weight += weight
	if module != "" {
		s.modules[module] += weight
	}
}

func heaviestFirst[K cmp.Ordered](weights map[K]int64) []K {
	return slices.SortedFunc(maps.Keys(weights), func(a, b K) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })
}

// blame names the modules, the heaviest first.
func (s *share) blame() string {
	names := heaviestFirst(s.modules)
	if len(names) == 0 {
		return ""
	}
	text := " in " + terminal.Text(strings.Join(names[:min(len(names), modulesShown)], ", "))
	if len(names) > modulesShown {
		text += fmt.Sprintf(" and %d more", len(names)-modulesShown)
	}
	return text
}

func newTally(p *profile.Profile, filter stack.Filter) *tally {
	// The walk is judged by what it found, however little of that the user wants to see.
	limit := filter.MaxDepth
	filter.MaxDepth = 0
	stacks := logical.New(p, filter)
	t := &tally{faults: map[cause]*share{}, unnamed: map[owner]*share{}, scale: hot.NewScale(stacks)}
	weighsNothing := !slices.ContainsFunc(p.Samples, func(s profile.Sample) bool { return p.Weight(&s) != 0 })
	t.sizesKnown = slices.ContainsFunc(p.Locations, func(l profile.Location) bool { return l.Module != nil && marks.WasRead(l.Module) })
	for i := range p.Samples {
		sample := &p.Samples[i]
		calls, end := stacks.Stack(sample.Stack)
		weight := p.Weight(sample)
		if weighsNothing {
			weight = sample.Count
		}
		t.samples += sample.Count
		t.weight += weight
		if slices.ContainsFunc(calls, func(c logical.Call) bool { return c.Guessed }) {
			t.guessed += weight
		}
		reachesLimit := logical.ReachesLimit(calls, end, limit)
		if reachesLimit {
			t.cut += weight
			calls = calls[len(calls)-limit:]
		}
		switch {
		case end == stack.EndComplete:
			t.complete += weight
		case end == stack.EndDepthLimit && reachesLimit:
		case filter.View == stack.ViewAsync && end == asyncEndOf(p, sample):
			t.addCause(cause{end, unknownAwaiters}, "", weight)
		default:
			t.addFault(outermostOf(p, sample), sample.Stack.End, end, weight)
		}
		t.addUnnamed(stacks, calls, weight, p.CountsWaits())
		t.scale.Add(calls, p.Weight(sample))
	}
	return t
}

// asyncEndOf returns 0 for a stack that is in no task.
func asyncEndOf(p *profile.Profile, sample *profile.Sample) stack.End {
	for node := sample.Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
		if end := p.Locations[p.Nodes[node].Location].AsyncEnd; end != 0 {
			return end
		}
	}
	return 0
}

// outermostOf returns nil for an empty stack.
func outermostOf(p *profile.Profile, sample *profile.Sample) (outermost *profile.Location) {
	for node := sample.Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
		outermost = &p.Locations[p.Nodes[node].Location]
	}
	return outermost
}

func (t *tally) addFault(outermost *profile.Location, walked, shown stack.End, weight int64) {
	c := cause{end: shown, detail: hiddenGuess}
	if shown == walked {
		c.detail = detailOf(walked, outermost, t.sizesKnown)
	}
	var module string
	if outermost != nil && !slices.Contains([]detail{hiddenGuess, noUserStack, foreignCPU}, c.detail) {
		module = cmp.Or(logical.ModuleName(outermost.Module), "unknown code")
	}
	t.addCause(c, module, weight)
}

func (t *tally) addCause(c cause, module string, weight int64) {
	if t.faults[c] == nil {
		t.faults[c] = &share{modules: map[string]int64{}}
	}
	t.faults[c].add(module, weight)
}

// worstCauses returns the causes of faults, the heaviest first.
func (t *tally) worstCauses() []cause {
	return slices.SortedFunc(maps.Keys(t.faults), func(a, b cause) int {
		return cmp.Or(cmp.Compare(t.faults[b].weight, t.faults[a].weight), cmp.Compare(a.end, b.end), cmp.Compare(a.detail, b.detail))
	})
}
