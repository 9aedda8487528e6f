// Package marks names what a stack says with no field of its own. Saved profiles hold these marks,
// and other tools pass them on, so none of them may change.
package marks

import (
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// The modules of generated code whose maker is not known. A runtime that truestack reads has a
// module with a name of its own in brackets.
const (
	AnnouncedCode = "[jit]"  // a jitdump file or a perf map lists it
	AnonymousCode = "[anon]" // nothing does
)

// WasRead reports whether a module comes from a file that was read, since only that tells its size.
// A profile that has been through a format without sizes has no such module.
func WasRead(m *stack.Module) bool { return m.Size != 0 }

// HasNoFile reports whether a module is only memory, such as a runtime's generated code.
func HasNoFile(m *stack.Module) bool {
	return !WasRead(m) && m.BuildID == "" && strings.HasPrefix(m.Path, "[")
}

// InKnownRuntime reports whether a frame is in the generated code of a runtime that truestack reads
// with no help from the user.
func InKnownRuntime(l *stack.Location) bool {
	isGenerated := IsManaged(l.Kind) || l.Kind == stack.KindTrampoline
	return isGenerated && l.Module != nil && HasNoFile(l.Module) && l.Module.Path != AnnouncedCode && l.Module.Path != AnonymousCode
}

// IsManaged reports whether a runtime, and not a file, names the frames of a kind.
func IsManaged(kind stack.Kind) bool {
	return kind == stack.KindJIT || kind == stack.KindInterpreted || kind == stack.KindVMNative
}

// IsHosted reports whether a frame has no pc of its own, since a native frame stands for it.
func IsHosted(l *stack.Location) bool {
	return l.PC.Addr() == 0 && l.Module != nil && HasNoFile(l.Module)
}

// ViaUnstated is the via of a frame whose source does not say how it was found, as another tool's does not.
const ViaUnstated = stack.ViaTable

// SetGuessed makes a location stand for one logical frame. Its via may be the guess of a call that was
// inlined into that frame, which is not the frame's own.
func SetGuessed(l *stack.Location, guessed bool) {
	if guessed {
		l.Via = stack.ViaGuess
	} else if l.Via == stack.ViaGuess {
		l.Via = ViaUnstated
	}
}

// CutKernel says that the kernel's frames, which are about to be put before a trace of the user's
// side, lack their outermost. Callers are then missing above the first user frame, which is what a
// guess means. With no such frame, it is the whole stack that is cut.
func CutKernel(user *stack.Trace) {
	if len(user.Locations) == 0 {
		user.End = stack.EndDepthLimit
	} else {
		user.Locations[0].Via = stack.ViaGuess
	}
}

// FollowsCutKernel reports whether the first user frame after the kernel's has the mark of
// [CutKernel]. It comes from registers, so no walk can have guessed it.
func FollowsCutKernel(firstUser *stack.Location) bool { return firstUser.Via == stack.ViaGuess }

// TellsOfAwaiters reports whether a location says who awaits its task, if only that nobody does.
func TellsOfAwaiters(l *stack.Location) bool { return l.AsyncEnd != 0 || l.Async }
