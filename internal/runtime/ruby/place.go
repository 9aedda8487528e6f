package ruby

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A role is what some native code is to Ruby's frames.
type role int

const (
	inLoop role = iota
	inInvocation
	inDispatcher
	inGlue
	inYJIT
	inCollector
)

// A host is the unwind.Host of the code with one role.
type host struct {
	*interpreter
	role role
}

// Hosts implements vm.Frames.
func (i *interpreter) Hosts() []vm.Hosted {
	return slices.Concat(
		vm.HostedIn(i.loop, i.bias, &host{i, inLoop}),
		vm.HostedIn(i.glue, i.bias, &host{i, inGlue}),
		vm.HostedIn(i.invocations, i.bias, &host{i, inInvocation}), // before the dispatcher, in which they lie
		vm.HostedIn(i.dispatcher, i.bias, &host{i, inDispatcher}),
		vm.HostedIn(i.collector, i.bias, &host{i, inCollector}))
}

// A walk is what its hosts share.
type walk struct {
	hasBegun, hasPlan bool
	frames            []frame // yet to be placed, innermost first
	// cut is why the frames beyond those could not be read, or 0.
	cut stack.End

	hasPlaced bool
	// isDispatching says that the thread was in the dispatcher, which may have pushed a frame and not yet entered it.
	isDispatching bool
	// isUnsure says that the next frame to be placed may belong to another native frame.
	isUnsure bool
}

// AppendFrames implements unwind.Host.
func (h *host) AppendFrames(frames []stack.Location, native *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	w := h.walk.In(native)
	if !w.hasBegun {
		w.hasBegun = true
		h.forgetIfLarge()
		_, w.hasPlan = native.Anchor(threadAnchor)
		if w.hasPlan {
			h.readThread(w, native, site, h.role == inYJIT && !native.PC().IsReturn())
		}
	}
	site.IsReplaced = w.hasPlan
	switch {
	case h.role == inCollector:
		site.IsReplaced = site.Outer == 0
		if site.IsReplaced {
			frames = append(frames, h.names.Mark(marks.Collector, stack.KindVMNative))
		}
	case !w.hasPlan && h.role == inLoop:
		frames = append(frames, h.names.Locate(vm.UnknownFunction, 0, stack.KindInterpreted))
	case !w.hasPlan:
	case h.role == inLoop:
		return w.placeGroup(frames, site)
	case h.role == inInvocation:
		return w.placeMethodInC(frames, site)
	case h.role == inDispatcher:
		w.isDispatching = true
	}
	return frames, 0
}

func (w *walk) count(is func(*frame) bool) (count int) {
	for n := range w.frames {
		if is(&w.frames[n]) {
			count++
		}
	}
	return count
}

func isFromC(f *frame) bool { return f.isFromC }

// placeGroup gives the frames that one call of the loop runs.
func (w *walk) placeGroup(frames []stack.Location, site *unwind.Site) ([]stack.Location, stack.End) {
	if site.Inner == 0 {
		surplus := w.count((*frame).endsGroup) - (site.Outer + 1)
		switch {
		case !site.ReachesRoot || w.cut != 0:
			w.isUnsure = true
		case surplus == -1 && !w.hasPlaced: // it has popped its last frame
			return frames, 0
		case surplus == 1 && !w.hasPlaced && w.frames[0].endsGroup(): // the loop is about to be called for it
			w.frames = w.frames[1:]
		case surplus != 0:
			return frames, stack.EndNoRule
		case !w.hasPlaced && w.hasUnenteredFrame():
			w.frames = w.frames[1:]
		}
	}
	return w.placeUpTo(frames, (*frame).endsGroup)
}

// hasUnenteredFrame reports whether C has pushed the innermost frame, and has yet to enter it or to pop it.
func (w *walk) hasUnenteredFrame() bool {
	if len(w.frames) < 2 {
		return false
	}
	top, caller := &w.frames[0], &w.frames[1]
	return top.isFromC && w.isDispatching || top.runsCode() && !top.endsGroup() && caller.flags&cFrameFlag != 0
}

// placeMethodInC gives the frame of the method that the dispatcher has entered.
func (w *walk) placeMethodInC(frames []stack.Location, site *unwind.Site) ([]stack.Location, stack.End) {
	if !w.hasPlaced && len(w.frames) > 0 && w.frames[0].runsCode() { // no loop has been called for it yet
		w.frames = w.frames[1:]
	}
	if site.Inner == 0 && site.ReachesRoot && w.cut == 0 {
		switch surplus := w.count(isFromC) - (site.Outer + 1); {
		case surplus == 1 && !w.hasPlaced && w.frames[0].isFromC:
			w.frames = w.frames[1:]
		case surplus != 0:
			w.isUnsure = true
		}
	}
	next := slices.IndexFunc(w.frames, func(f frame) bool { return f.isFromC || f.runsCode() })
	if next >= 0 && !w.frames[next].isFromC {
		w.isUnsure = true
		return frames, 0
	}
	return w.placeUpTo(frames, isFromC)
}

func (w *walk) placeUpTo(frames []stack.Location, isLast func(*frame) bool) ([]stack.Location, stack.End) {
	w.hasPlaced = true
	for len(w.frames) > 0 {
		f := &w.frames[0]
		w.frames = w.frames[1:]
		if f.location.Module != nil {
			if w.isUnsure {
				f.location.Via = stack.ViaGuess
				w.isUnsure = false
			}
			frames = append(frames, f.location)
		}
		if isLast(f) {
			return frames, 0
		}
	}
	if w.cut != 0 {
		return frames, w.cut
	}
	return frames, stack.EndNoRule
}
