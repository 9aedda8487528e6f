package profile_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func TestInterningRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := new(profile.Profile)
		b := profile.NewBuilder(p)
		traces := profiletest.Traces(t)
		ids := make([]profile.StackID, len(traces))
		for i := range traces {
			ids[i] = b.Intern(&traces[i])
			// Where a module was loaded is no part of a frame's identity.
			for j := range traces[i].Locations {
				l := &traces[i].Locations[j]
				l.PC, l.Bias = l.ModulePC(), 0
			}
		}
		p.Symbolize(nil)
		for i, trace := range traces {
			got, want := p.Stack(ids[i], stack.Filter{View: stack.ViewRaw}, nil), trace.Symbolize()
			if got.End != want.End || !slices.Equal(got.Frames, want.Frames) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			for j, other := range traces {
				if equal := trace.End == other.End && slices.Equal(trace.Locations, other.Locations); equal != (ids[i] == ids[j]) {
					t.Fatalf("traces %d and %d have IDs %v and %v, but equal is %v", i, j, ids[i], ids[j], equal)
				}
			}
			if again := b.Intern(&trace); again != ids[i] {
				t.Fatalf("trace %d was %v and is now %v", i, ids[i], again)
			}
		}
		if err := profiletest.Check(p); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSamplesAreSummedByThreadStackAndEnd(t *testing.T) {
	p := profiletest.Parse("a;b 1", "a;b 2 thread=io", "a;b 4 end=no-rule", "a;c 8", "a;b 16")
	var counts []int64
	for _, s := range p.Samples {
		counts = append(counts, s.Count)
	}
	if count, value := p.Total(); !slices.Equal(counts, []int64{17, 2, 4, 8}) || count != 31 || value != 31*p.Period || len(p.Nodes) != 3 {
		t.Errorf("got counts %v, totals %d and %d, and %d nodes", counts, count, value, len(p.Nodes))
	}
}

func TestCheckFindsBrokenReferences(t *testing.T) {
	for name, damage := range map[string]func(*profile.Profile){
		"cycle":    func(p *profile.Profile) { p.Nodes[0].Caller = 1 },
		"location": func(p *profile.Profile) { p.Nodes[1].Location = 2 },
		"thread":   func(p *profile.Profile) { p.Samples[0].Thread = -1 },
		"leaf":     func(p *profile.Profile) { p.Samples[0].Stack.Leaf = 2 },
		"end":      func(p *profile.Profile) { p.Samples[0].Stack.End = 0 },
	} {
		p := profiletest.Parse("a;b 1")
		damage(p)
		if profiletest.Check(p) == nil {
			t.Errorf("a bad %s passes", name)
		}
	}
}
