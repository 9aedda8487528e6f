package logical

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Path appends the numbers that two functions give a stack's frames and markers, root first. There is
// at least one.
func (s *Stacks) Path(path []int32, id profile.StackID, frame func(FrameID) int32, marker func(name string) int32) []int32 {
	calls, end := s.Stack(id)
	return AppendPath(path, calls, end, frame, marker)
}

// AppendPath is [Stacks.Path] for what [Stacks.Stack] has returned.
func AppendPath(path []int32, calls []Call, end stack.End, frame func(FrameID) int32, marker func(name string) int32) []int32 {
	if end != stack.EndComplete {
		path = append(path, marker(marks.Truncated(end)))
	} else if len(calls) == 0 {
		path = append(path, marker(marks.NoFrames))
	}
	for _, call := range calls {
		path = append(path, frame(call.Frame))
		if call.Async {
			path = append(path, marker(marks.Async))
		}
		if call.Guessed {
			path = append(path, marker(marks.Guessed))
		}
	}
	return path
}

// Path is [Stacks.Path] with the table's numbers.
func (t *Table[T]) Path(path []int32, id profile.StackID) []int32 {
	return t.stacks.Path(path, id, t.Of, t.OfMarker)
}
