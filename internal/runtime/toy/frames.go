package toy

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A place is how far along the list a walk has come.
type place struct {
	hasStarted bool
	frame      uint64 // the next one; null after the last
	passed     map[uint64]bool
}

// Hosts implements vm.Frames.
func (i *interpreter) Hosts() []vm.Hosted {
	return []vm.Hosted{{Span: i.loop.Moved(i.bias), Host: i}}
}

// AppendFrames implements unwind.Host. It reads nothing but what the plan has copied.
func (i *interpreter) AppendFrames(frames []stack.Location, native *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	at := i.place.In(native)
	if !at.hasStarted {
		variable, _ := native.Anchor(topAnchor)
		top, wasCopied := native.Word(variable)
		if !wasCopied {
			return frames, stack.EndMemoryMissing
		}
		*at = place{hasStarted: true, frame: top, passed: map[uint64]bool{}}
	}
	for at.frame != 0 {
		frame, wasCopied := native.Bytes(at.frame, frameSize)
		owner := vm.WordAt(frame, frameOwner)
		switch {
		case !wasCopied:
			return frames, stack.EndMemoryMissing
		case owner >= site.CallerSP: // a toy_run further up runs it
			return frames, 0
		case owner < site.SP || at.passed[at.frame]:
			return frames, stack.EndBadAddress
		}
		name, wasCopied := native.Bytes(vm.WordAt(frame, frameFunction), nameSize)
		if !wasCopied {
			return frames, stack.EndMemoryMissing
		}
		name, _, _ = bytes.Cut(name, []byte{0})
		function := i.names.Add(vm.Function{Name: string(name)})
		frames = append(frames, i.names.Locate(function, int(vm.WordAt(frame, frameLine)), stack.KindInterpreted))
		at.passed[at.frame] = true
		at.frame = vm.WordAt(frame, frameCaller)
	}
	return frames, 0
}
