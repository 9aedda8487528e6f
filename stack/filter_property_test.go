package stack_test

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

// forStacks checks a property of random stacks. Each frame's StartLine is its position before filtering.
func forStacks(t *testing.T, property func(t *rapid.T, whole stack.Stack, filter stack.Filter)) {
	rapid.Check(t, func(t *rapid.T) {
		filter := profiletest.Filter(t)
		for _, trace := range profiletest.Traces(t) {
			whole := trace.Symbolize()
			for i := range whole.Frames {
				whole.Frames[i].StartLine = i
			}
			property(t, whole, filter)
		}
	})
}

func apply(filter stack.Filter, s stack.Stack) stack.Stack {
	return filter.Apply(stack.Stack{Frames: slices.Clone(s.Frames), End: s.End})
}

func TestDepthIsCountedAfterFilters(t *testing.T) {
	forStacks(t, func(t *rapid.T, whole stack.Stack, filter stack.Filter) {
		limited, limit := apply(filter, whole), filter.MaxDepth
		filter.MaxDepth = 0
		want := apply(filter, whole)
		if limit > 0 && len(want.Frames) > limit {
			want = stack.Stack{Frames: want.Frames[:limit], End: stack.EndDepthLimit}
		}
		if limited.Depth() != len(want.Frames) || !reflect.DeepEqual(limited, want) {
			t.Fatalf("got %+v, want %+v", limited, want)
		}
	})
}

func TestFilterOnlyDropsFrames(t *testing.T) {
	forStacks(t, func(t *rapid.T, whole stack.Stack, filter stack.Filter) {
		last := -1
		for i, frame := range apply(filter, whole).Frames {
			original := whole.Frames[frame.StartLine]
			if frame.StartLine <= last || frame.Location != original.Location || frame.Symbol != original.Symbol {
				t.Fatalf("frame %d is changed or out of order: %+v", i, frame)
			}
			if filter.Hide != nil && filter.Hide(&frame) || i == 0 && filter.Skip != nil && filter.Skip(&frame) {
				t.Fatalf("frame %d should be gone: %+v", i, frame)
			}
			last = frame.StartLine
		}
	})
}

func TestAGuessIsNeverHidden(t *testing.T) {
	anyGuess := func(frames []stack.Frame) bool {
		return slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Guessed })
	}
	forStacks(t, func(t *rapid.T, whole stack.Stack, filter stack.Filter) {
		got := apply(filter, whole)
		for i := range whole.Frames {
			if filter.Bottom != nil && filter.Bottom(&whole.Frames[i]) {
				whole = stack.Stack{Frames: whole.Frames[:i+1], End: stack.EndComplete}
				break
			}
		}
		next := 0
		for i, frame := range got.Frames {
			if want := anyGuess(whole.Frames[next : frame.StartLine+1]); frame.Guessed != want {
				t.Fatalf("frame %d: guessed is %v, want %v", i, frame.Guessed, want)
			}
			next = frame.StartLine + 1
		}
		if got.End == stack.EndComplete && (whole.End != stack.EndComplete || anyGuess(whole.Frames[next:])) {
			t.Fatalf("%+v is complete, but comes from %+v", got, whole)
		}
		if got.Exact() && !whole.Exact() {
			t.Fatal("filtering made a stack exact")
		}
	})
}
