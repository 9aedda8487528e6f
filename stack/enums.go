package stack

import (
	"fmt"
	"slices"
	"strings"
)

// Kind says what sort of code a frame runs.
type Kind uint8

// The kinds of frame.
const (
	KindNative Kind = iota
	KindGo
	KindKernel
	KindJIT
	KindInterpreted
	KindVMNative   // a managed method that the VM implements in native code
	KindTrampoline // glue between two calls
	KindSignal     // the frame that delivering a signal or an exception pushed
)

var kindNames = []string{"native", "go", "kernel", "jit", "interpreted", "vm-native", "trampoline", "signal"}

// Via says how a frame was found from its callee.
type Via uint8

// The ways to find a frame, from the most trusted to the least.
const (
	ViaRegisters    Via = iota // the innermost frame
	ViaRuntime                 // a runtime's own layout, such as a signal frame or a stack switch
	ViaTable                   // an unwind table
	ViaAnalysis                // the callee's instructions
	ViaFramePointer            // the frame-pointer chain, where the frame is known to be built
	ViaGuess                   // nothing confirms the step: a caller may be missing
)

var viaNames = []string{"registers", "runtime", "table", "analysis", "frame-pointer", "guess"}

// End says why a walk ended. The zero value is no reason at all, so that a trace is never
// complete by default.
type End uint8

// The reasons for a walk to end.
const (
	EndComplete      End = iota + 1 // the outermost frame is a real root
	EndDepthLimit                   // there are more frames than were asked for
	EndMemoryMissing                // the capture did not hold the bytes
	EndNoRule                       // nothing describes the outermost frame
	EndBadAddress                   // the next step left the code or the stack, or made no progress
	EndUnknown                      // the source recorded addresses only, and no root is among them
)

var endNames = []string{"", "complete", "depth-limit", "memory-missing", "no-rule", "bad-address", "unknown"}

// View chooses which kinds of frame a [Filter] shows.
type View uint8

// The views.
const (
	ViewDefault View = iota // everything but trampolines
	ViewManaged             // what the language's own trace would show
	ViewRaw                 // everything that is on the stack
	ViewAsync               // the same as managed, with a task's awaiters in place of what runs it
)

var viewNames = []string{"default", "managed", "raw", "async"}

func (k Kind) String() string { return nameOf(kindNames, k) }
func (v Via) String() string  { return nameOf(viaNames, v) }
func (e End) String() string  { return nameOf(endNames, e) }
func (v View) String() string { return nameOf(viewNames, v) }

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// MarshalText returns the way's name.
func (v Via) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// MarshalText returns the reason's name.
func (e End) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// MarshalText returns the view's name.
func (v View) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a kind's name, in any letter case.
func (k *Kind) UnmarshalText(text []byte) error { return parseName(kindNames, "kind", text, k) }

// UnmarshalText reads a way's name, in any letter case.
func (v *Via) UnmarshalText(text []byte) error { return parseName(viaNames, "via", text, v) }

// UnmarshalText reads a reason's name, in any letter case.
func (e *End) UnmarshalText(text []byte) error { return parseName(endNames, "end reason", text, e) }

// UnmarshalText reads a view's name, in any letter case.
func (v *View) UnmarshalText(text []byte) error { return parseName(viewNames, "view", text, v) }

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("invalid(%d)", uint8(value))
}

func parseName[T ~uint8](names []string, what string, text []byte, value *T) error {
	i := slices.Index(names, strings.ToLower(string(text)))
	if i < 0 || len(text) == 0 {
		return fmt.Errorf("unknown %s %q: use one of %s", what, text, strings.TrimPrefix(strings.Join(names, ", "), ", "))
	}
	*value = T(i)
	return nil
}
