package hotspot

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A handler is a stub that does not return as a function does. It takes a frame to an exception's
// handler, holds it at a safepoint, or replaces it with interpreted ones.

// entryOf returns the state in which a handler's code is entered.
func entryOf(role role, code []byte) state {
	const pushRBX = 0x53
	s := calledState()
	switch {
	case role == roleCatcher:
		s = divertedState()
		s.regs[amd64.RDX] = value{base: callerPC}
	case role == roleSafepoint && len(code) > 0 && code[0] == pushRBX:
		// That makes room for the pc of a loop's poll, which until then only the JVM's thread record has.
		s = divertedState()
	case role == roleForwarder:
		s = compiledState(2 * wordSize)
		s.regs[amd64.RSP], s.regs[amd64.RBP] = value{base: firstStack}, value{callerSP, -2 * wordSize}
	}
	s.regs[amd64.R15] = value{base: javaThread}
	return s
}

// divertedState is that of code which a frame has been sent to, with no return address.
func divertedState() state {
	var s state
	s.regs[amd64.RSP], s.regs[amd64.RBP] = value{base: callerSP}, value{base: callerFP}
	return s
}

// handled is the rule in a handler, which is all of a blob or one routine of it.
func (s *stub) handled(pc stack.PC, in *routine, role role) *unwind.Rule {
	if in.shapes == nil {
		code := s.mem.Span(in.start, in.end)
		entry := entryOf(role, code)
		in.shapes = (&sweep{code: code, start: in.start, given: map[uint32]*state{0: &entry}, otherwise: always(state{}), inHandler: true}).run()
	}
	sh := in.shapes.at(pc.Lookup() - in.start)
	switch {
	case !sh.pc.found && role == roleDeoptimizer && pc.IsReturn():
		return unpacking
	case !sh.pc.found:
		return s.declared(pc)
	}
	rule := *s.rule(sh, stack.KindTrampoline, stack.ViaAnalysis)
	// In the end the return address becomes the place where the frame is to go on, which follows no call.
	resumed := rule
	resumed.Interrupted = true
	rule.Fallback = func(stack.PC) *unwind.Rule { return &resumed }
	return &rule
}

// unpacking is the rule while the JVM fills in the interpreted frames that replace a compiled one.
// They are linked by then, but the method in one may be left over from an earlier frame.
var unpacking = func() *unwind.Rule {
	rule := *amd64.CPU{}.ChainGuess()
	rule.Kind = stack.KindTrampoline
	return &rule
}()

var alignStack = []byte{0x48, 0x83, 0xe4, 0xf0} // and $-16, %rsp

// executeInHandler is like execute, and is also given the code from the instruction on.
func (s *state) executeInHandler(inst *arch.Inst, code []byte, fresh base) (changed bool) {
	// Compiled frames are aligned, so this may be known to change nothing.
	if sp := s.regs[amd64.RSP]; sp.base == callerSP && sp.offset%(2*wordSize) == 0 && bytes.HasPrefix(code, alignStack) {
		return false
	}
	changed = s.execute(inst, fresh)
	// Whatever it writes over its return address is where its caller is.
	returnSlot := value{callerSP, -wordSize}
	for _, e := range inst.Effects() {
		if e.Op == arch.Store && e.Dst == amd64.RBP && s.regs[amd64.RBP].plus(e.Imm) == returnSlot {
			changed = s.store(returnSlot, value{base: callerPC}) || changed
		}
	}
	return changed
}
