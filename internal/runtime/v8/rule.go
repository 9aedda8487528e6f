package v8

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const rsp, rbp = amd64.RSP, amd64.RBP

// The registers in which C++ is given its object, and JavaScript its JSFunction.
const firstArgument, closureRegister = amd64.RDI, amd64.RDI

var generated = flow.NewGenerated(amd64.CPU{})

// ruleOf falls back on the chain of frame pointers, as a guess.
func ruleOf(frame flow.Frame, kind stack.Kind) *unwind.Rule {
	switch frame {
	case flow.NoFrame:
		return generated.Rule(generated.Linked, kind, stack.ViaGuess)
	case generated.Linked:
		return generated.Rule(frame, kind, stack.ViaRuntime)
	}
	rule := generated.Rule(frame, kind, stack.ViaAnalysis)
	rule.Fallback = func(stack.PC) *unwind.Rule { return amd64.CPU{}.ChainGuess() }
	return rule
}

var setFP = []byte{0x48, 0x89, 0xe5} // mov %rsp, %rbp

// isSwitch takes the code before a jump, which loads the address of a table into r10 if it is one.
func isSwitch(before []byte) bool {
	const reach = 20
	return bytes.Contains(before[max(0, len(before)-reach):], []byte{0x4c, 0x8d, 0x15})
}

// noTailCalls is for compiled functions.
func noTailCalls(uint64) bool { return false }
