package logical

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Flat outputs have only names to work with, so they draw these as if they were frames.
const (
	Guessed  = "[guessed]"   // between a guessed caller and its callee
	NoFrames = "[no frames]" // for a complete stack that has none to show

	truncatedPrefix = "[truncated: "
)

// Truncated returns the marker that starts a stack which is not complete.
func Truncated(end stack.End) string { return truncatedPrefix + end.String() + "]" }

// ParseTruncated undoes [Truncated].
func ParseTruncated(marker string) (end stack.End, ok bool) {
	reason, ok := strings.CutPrefix(marker, truncatedPrefix)
	ok = ok && end.UnmarshalText([]byte(strings.TrimSuffix(reason, "]"))) == nil
	return end, ok
}

// Path appends the numbers that two functions give a stack's frames and markers, root first. There is
// at least one.
func (s *Stacks) Path(path []int32, id profile.StackID, frame func(FrameID) int32, marker func(name string) int32) []int32 {
	calls, end := s.Stack(id)
	if end != stack.EndComplete {
		path = append(path, marker(Truncated(end)))
	} else if len(calls) == 0 {
		path = append(path, marker(NoFrames))
	}
	for _, call := range calls {
		if path = append(path, frame(call.Frame)); call.Guessed {
			path = append(path, marker(Guessed))
		}
	}
	return path
}

// Path is [Stacks.Path] with the table's numbers.
func (t *Table[T]) Path(path []int32, id profile.StackID) []int32 {
	return t.stacks.Path(path, id, t.Of, t.OfMarker)
}
