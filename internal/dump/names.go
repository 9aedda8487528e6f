package dump

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/stack"
)

// A namer looks each distinct location up once.
type namer struct {
	symbols   map[stack.Location][]stack.Symbol
	tailCalls *tailcall.Finder
}

func newNamer() *namer {
	return &namer{symbols: map[stack.Location][]stack.Symbol{}, tailCalls: tailcall.NewFinder()}
}

func (n *namer) expand(trace stack.Trace) stack.Stack {
	for i := range slices.Backward(trace.Locations) {
		n.tailCalls.Know(trace.Locations[i].Module)
	}
	frames := make([]stack.Frame, 0, len(trace.Locations))
	for i, location := range trace.Locations {
		if i > 0 && !marks.IsHosted(&trace.Locations[i-1]) {
			var left []stack.Location
			left, location.LostTailCalls = n.tailCalls.Between(&trace.Locations[i-1], machineCaller(trace.Locations[i:]))
			for _, l := range left {
				frames = n.appendFrames(frames, l)
			}
		}
		frames = n.appendFrames(frames, location)
	}
	return stack.Stack{Frames: frames, End: trace.End}
}

// machineCaller passes over the frames that an interpreter's loop stands for.
func machineCaller(callers []stack.Location) *stack.Location {
	for len(callers) > 1 && marks.IsHosted(&callers[0]) {
		callers = callers[1:]
	}
	return &callers[0]
}

func (n *namer) appendFrames(frames []stack.Frame, location stack.Location) []stack.Frame {
	symbols, ok := n.symbols[location]
	if !ok {
		symbols = location.Symbols()
		n.symbols[location] = symbols
	}
	return location.AppendFrames(frames, symbols)
}
