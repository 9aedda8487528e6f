package logical_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func TestStacksAgreeWithTheFilter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, filter := profiletest.Profile(t), profiletest.Filter(t)
		for i := range p.Locations {
			p.Locations[i].Suspended = rapid.IntRange(0, 3).Draw(t, "suspended") == 3
			p.Locations[i].Async = rapid.Bool().Draw(t, "async")
			p.Locations[i].AsyncEnd = rapid.SampledFrom([]stack.End{0, 0, 0, stack.EndComplete, stack.EndUnknown}).Draw(t, "asyncEnd")
		}
		if rapid.IntRange(0, 3).Draw(t, "asyncView") == 3 {
			filter.View = stack.ViewAsync
		}
		stacks := logical.New(p, filter)
		for _, sample := range p.Samples {
			calls, end := stacks.Stack(sample.Stack)
			want := p.Stack(sample.Stack, filter, nil)
			if end != want.End || len(calls) != want.Depth() {
				t.Fatalf("got %d frames and %v, want %+v", len(calls), end, want)
			}
			slices.Reverse(want.Frames)
			for i, f := range want.Frames {
				function := logical.Function{Name: f.Name(), File: f.File, Line: f.StartLine, Module: f.Module, Kind: f.Kind, Inlined: f.Inlined}
				if call := calls[i]; stacks.Describe(stacks.Function(call.Frame)) != function || int(stacks.Line(call.Frame)) != f.Line || call.Guessed != f.Guessed {
					t.Fatalf("call %d is %+v, want %+v", i, call, f)
				}
			}
		}
	})
}
