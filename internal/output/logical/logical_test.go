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
		stacks := logical.New(p, filter)
		for _, sample := range p.Samples {
			calls, end := stacks.Stack(sample.Stack)
			var frames []stack.Frame
			for _, call := range slices.Backward(calls) {
				frame := *stacks.Frame(call.Frame)
				frame.Guessed = call.Guessed
				frames = append(frames, frame)
			}
			if want := p.Stack(sample.Stack, filter, nil); end != want.End || !slices.Equal(frames, want.Frames) {
				t.Fatalf("got %+v, %v, want %+v", frames, end, want)
			}
		}
	})
}
