package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A handler is a stub that does not return as a function does. It takes a frame to an exception's
// handler, holds it at a safepoint, or replaces it with interpreted ones.

// handled is the rule in a handler, which is all of a blob or one routine of it.
func (s *stub) handled(pc stack.PC, in *routine, role role) *unwind.Rule {
	if in.frames == nil {
		in.frames = s.frames.sweepHandler(arch.Bytes{Data: s.mem.Span(in.start, in.end), Start: in.start}, role)
	}
	f := in.frames.At(pc.Lookup())
	switch {
	case !f.Found() && role == roleDeoptimizer && pc.IsReturn():
		// The JVM is filling in the interpreted frames that replace a compiled one. They are linked
		// by now, but the method in one may be left over from an earlier frame.
		return s.frames.rule(s.frames.Linked, stack.KindTrampoline, stack.ViaGuess)
	case !f.Found():
		return s.declared(pc)
	}
	rule := *s.frames.rule(f, stack.KindTrampoline, stack.ViaAnalysis)
	// In the end the return address becomes the place where the frame is to go on, which follows no call.
	resumed := rule
	resumed.Interrupted = true
	rule.Fallback = func(stack.PC) *unwind.Rule { return &resumed }
	return &rule
}

func (f *frames) sweepHandler(code arch.Bytes, role role) *flow.Frames {
	from := func(entry flow.Frame) *flow.Frames {
		entries := map[uint64]*flow.Known{code.Start: f.Known(entry).Through(f.thread)}
		return f.Sweep(flow.Routine{Code: code, Entries: entries, Otherwise: always(f.unknown), Redirects: true})
	}
	// A frame that is sent to a handler leaves no return address.
	diverted := flow.Frame{SP: flow.In(f.sp, 0), FP: flow.In(f.fp, 0)}
	switch role {
	case roleCatcher:
		diverted.PC = flow.In(f.throwingPC, 0)
		return from(diverted)
	case roleForwarder:
		return from(f.Linked)
	case roleSafepoint:
		// The one for loops fetches the pc from the JVM's record of the thread, before it calls the JVM.
		if frames := from(diverted); frames.At(f.firstCall(code)).Found() {
			return frames
		}
	default:
	}
	return from(f.Called)
}

// firstCall returns the end of the code if it has none.
func (f *frames) firstCall(code arch.Bytes) uint64 {
	var inst arch.Inst
	offset := 0
	for ; offset < len(code.Data); offset += inst.Len {
		f.cpu.Decode(code.Data[offset:], code.Start+uint64(offset), &inst)
		if inst.Flow == arch.Call {
			break
		}
	}
	return code.Start + uint64(offset)
}
