package amd64

import (
	"bytes"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// To resume at a handler, libgcc's _Unwind_RaiseException and its kin overwrite their own saved
// registers and return address with the handler's, one by one, and then jump there. Meanwhile their
// table describes a mixture of two stacks. The one that survives is the handler's.
var (
	jumpToHandler = []byte{0x48, 0x89, 0xcc, 0x59, 0xff, 0xe1} // mov %rcx,%rsp; pop %rcx; jmp *%rcx
	// whileJumping is indexed by the offset in those bytes.
	whileJumping = [...]*unwind.Rule{
		0: toHandler(unwind.FromRegister(RCX, 8), unwind.FromCFA(-8).Load()),
		3: toHandler(unwind.FromRegister(RSP, 8), unwind.FromCFA(-8).Load()),
		4: toHandler(unwind.FromRegister(RSP, 0), unwind.FromRegister(RCX, 0)),
	}
	whileInstalling = &unwind.Rule{Via: stack.ViaRuntime, Interrupted: true, Stepper: handlerStepper{}}
)

func toHandler(cfa, pc unwind.Recipe) *unwind.Rule {
	return &unwind.Rule{Via: stack.ViaRuntime, Interrupted: true, CFA: cfa, Return: pc}
}

// toLibgccHandler returns the rule for an offset in that stretch of code, or nil.
func toLibgccHandler(data []byte, at int, table *unwind.Rule) *unwind.Rule {
	for offset, rule := range whileJumping {
		if rule != nil && offset <= at && bytes.HasPrefix(data[at-offset:], jumpToHandler) {
			return rule
		}
	}
	// Only such functions save rax, which carries the exception.
	if slices.ContainsFunc(table.Saved, func(s unwind.Saved) bool { return s.Reg == RAX }) && aboutToJump(data, at) {
		return whileInstalling
	}
	return nil
}

// aboutToJump reports whether at most the call of a debugger's hook lies between at and the jump.
func aboutToJump(data []byte, at int) bool {
	const longestEpilogue = 64
	var inst arch.Inst
	for calls, n := 0, 0; calls <= 1 && n < longestEpilogue && at >= 0 && at < len(data); n++ {
		if bytes.HasPrefix(data[at:], jumpToHandler) {
			return true
		}
		CPU{}.Decode(data[at:], uint64(at), &inst)
		at += inst.Len
		switch {
		case inst.Flow == arch.Call:
			calls++
		case inst.Flow == arch.Jump && !inst.Indirect:
			at = int(inst.Target)
		case !inst.Flow.FallsThrough():
			return false
		}
	}
	return false
}

// The layout of libgcc's struct _Unwind_Context, which its releases share.
const (
	contextCFA      = 0x90
	contextPC       = 0x98
	contextLSDA     = 0xa0
	contextArgsSize = 0xd0
	contextByValue  = 0xd8
	contextSize     = 0xf0
)

type handlerStepper struct{}

// Step reads the handler's context. The frame holds it next to the function's own, which is known
// by the addresses in the frame that it holds.
func (handlerStepper) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	const returnColumn, largestFrame = 16, 4096
	sp, _ := frame.Reg(RSP)
	fp, ok := frame.Reg(RBP)
	if !ok || fp-sp > largestFrame {
		return stack.EndNoRule
	}
	word := func(addr uint64) uint64 {
		value, _ := frame.Word(addr)
		return value
	}
	for low := sp; low+2*contextSize <= fp; low += 8 {
		for _, pair := range [...][2]uint64{{low, low + contextSize}, {low + contextSize, low}} {
			own, handler := pair[0], pair[1]
			if word(own+contextCFA) != fp+16 || word(own+8*returnColumn) != fp+8 || word(own+contextLSDA) != 0 ||
				word(handler+contextCFA) < fp+16 || word(handler+contextLSDA) == 0 {
				continue
			}
			caller.PC = stack.ExactPC(word(handler + contextPC))
			caller.Set(RSP, word(handler+contextCFA)+word(handler+contextArgsSize))
			for _, reg := range [...]unwind.Reg{RBX, RBP, R12, R13, R14, R15} {
				value, known := frame.Word(handler + 8*uint64(reg))
				if byValue := word(handler+contextByValue+uint64(reg))&0xff != 0; !byValue {
					value, known = frame.Word(value)
				}
				if known {
					caller.Set(reg, value)
				}
			}
			return 0
		}
	}
	return stack.EndNoRule
}
