package stack

// A Filter chooses the logical frames to show. The zero Filter hides only trampolines.
type Filter struct {
	View     View
	Skip     func(*Frame) bool // drops leading frames while it holds
	Hide     func(*Frame) bool // drops frames anywhere
	Bottom   func(*Frame) bool // makes the innermost frame for which it holds the root
	MaxDepth int               // keeps at most this many of the remaining frames; 0 is no limit
}

// Apply returns the filtered stack, reusing the memory of s. A guess is never hidden: the mark
// of a dropped frame passes to the next caller that stays, or else ends the stack as unknown.
func (f Filter) Apply(s Stack) Stack {
	kept := s.Frames[:0]
	var pending steps
	callee, innermost := "", true
	for i := range s.Frames {
		frame := &s.Frames[i]
		if f.View == ViewAsync && frame.AsyncEnd != 0 {
			s.End = frame.AsyncEnd
			break
		}
		if f.View != ViewAsync && frame.Suspended {
			continue
		}
		pending.takeFrom(frame)
		drop := !f.View.shows(frame, innermost, callee) ||
			f.Hide != nil && f.Hide(frame) ||
			f.Skip != nil && len(kept) == 0 && f.Skip(frame)
		isBottom := f.Bottom != nil && f.Bottom(frame)
		callee = frame.Function
		innermost = false
		if !drop {
			if f.MaxDepth > 0 && len(kept) == f.MaxDepth {
				return Stack{Frames: kept, End: EndDepthLimit}
			}
			// What is lost is native code, between two frames that stay.
			pending.lostTailCalls = pending.lostTailCalls && len(kept) > 0 && f.View.showsMachine()
			pending.giveTo(frame)
			kept = append(kept, *frame)
		}
		if isBottom {
			s.End = EndComplete
			break
		}
	}
	if pending.guessed && s.End == EndComplete {
		s.End = EndUnknown
	}
	return Stack{Frames: kept, End: s.End}
}

// steps are the marks of the steps since the last frame that stays.
type steps struct{ guessed, async, lostTailCalls bool }

func (s *steps) takeFrom(frame *Frame) {
	s.guessed = s.guessed || frame.Guessed
	s.async = s.async || frame.Async
	s.lostTailCalls = s.lostTailCalls || frame.LostTailCalls
}

func (s *steps) giveTo(frame *Frame) {
	frame.Guessed = s.guessed
	frame.Async = s.async
	frame.LostTailCalls = s.lostTailCalls
	*s = steps{}
}

func (v View) showsMachine() bool { return v == ViewDefault || v == ViewRaw }

func (v View) shows(frame *Frame, innermost bool, callee string) bool {
	switch frame.Kind {
	case KindTrampoline:
		// Time spent in a trampoline, or a panic raised by one, is its own and not its caller's.
		return v == ViewRaw || v == ViewDefault && innermost && !frame.Glue || raisesGoPanic(callee)
	case KindGo, KindJIT, KindInterpreted, KindVMNative:
		return v.showsMachine() || !frame.Hidden
	default:
		return v.showsMachine()
	}
}

func raisesGoPanic(function string) bool {
	return function == "runtime.gopanic" || function == "runtime.sigpanic" || function == "runtime.panicwrap"
}
