package marks

import (
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// Flat outputs have only names to work with, so they draw these as if they were frames.
const (
	Guessed  = "[guessed]"   // between a guessed caller and its callee
	Async    = "[async]"     // between a caller and the task that it awaits
	NoFrames = "[no frames]" // for a complete stack that has none to show

	truncatedPrefix = "[truncated: "
)

// These functions are known, and so named, in a file that has no symbols.
const (
	SignalFrame = "[signal]"
	EntryPoint  = "_start"
)

// Collector is the frame of any runtime's garbage collector.
const Collector = "(garbage collector)"

// Truncated returns the marker that starts a stack which is not complete.
func Truncated(end stack.End) string { return truncatedPrefix + end.String() + "]" }

// ParseTruncated undoes [Truncated].
func ParseTruncated(marker string) (end stack.End, ok bool) {
	reason, ok := strings.CutPrefix(marker, truncatedPrefix)
	ok = ok && end.UnmarshalText([]byte(strings.TrimSuffix(reason, "]"))) == nil
	return end, ok
}

const unknownPrefix = "[unknown "

// Unknown returns the name of a frame that is known to run a language, but not which function of it.
func Unknown(language string) string { return unknownPrefix + language + "]" }

// IsUnknown reports whether a name comes from [Unknown].
func IsUnknown(name string) bool { return strings.HasPrefix(name, unknownPrefix) }

// NoAwaiters is what the async view says if it has nothing to add to the managed one.
const NoAwaiters = "no task with known awaiters was running, so each shows only its own chain; Node records awaiters, and Python from 3.14"
