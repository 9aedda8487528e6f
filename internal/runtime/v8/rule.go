package v8

import (
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A dialect is what V8 does in its own way on one CPU.
type dialect struct {
	cpu       arch.CPU
	generated *flow.Generated
	// The registers in which C++ is given its object, and JavaScript its JSFunction.
	firstArgument, closureRegister unwind.Reg
	// Code that C++ calls saves registers for it. These many bytes of them lie above the frame's record,
	// in an entry to JavaScript and in a regular expression.
	entrySaves, regExpSaves int32
	// baselineLinks says that baseline code links its frame before it calls the builtin that fills it.
	baselineLinks bool
	// traps are what V8 13 writes over code that it has given up, or nil.
	traps []byte

	// isSwitch takes the code before an indirect jump, and reports whether that goes through a table.
	isSwitch func(before []byte) bool
	// isExit reports whether optimized code calls the deoptimizer at an offset.
	isExit func(code []byte, offset uint64) bool
	// raisedCounters returns the fields of 32 bits to which C++ code adds one.
	raisedCounters func(code []byte) (offsets []int64)
}

var dialects = map[elf.Machine]*dialect{elf.EM_X86_64: &amd64Dialect, elf.EM_AARCH64: &arm64Dialect}

// exitLen is that of one call to the deoptimizer, on both CPUs.
const exitLen = 4

// ruleOf falls back on the chain of frame pointers, as a guess.
func (d *dialect) ruleOf(frame flow.Frame, kind stack.Kind) *unwind.Rule {
	switch frame {
	case flow.NoFrame:
		return d.generated.Rule(d.generated.Linked, kind, stack.ViaGuess)
	case d.generated.Linked:
		return d.generated.Rule(frame, kind, stack.ViaRuntime)
	}
	rule := d.generated.Rule(frame, kind, stack.ViaAnalysis)
	rule.Fallback = func(stack.PC) *unwind.Rule { return d.cpu.ChainGuess() }
	return rule
}

// calledFromCpp returns the frame in code that saves some bytes of registers before it links its frame.
// The tables of C++ go by the stack pointer, so that must be exact.
func (d *dialect) calledFromCpp(code arch.Bytes, pc stack.PC, saves int32) flow.Frame {
	g, fp := d.generated, d.cpu.Layout().FP
	built := g.Known(flow.Frame{SP: flow.In(fp, 2*word+saves), PC: flow.At(fp, word), FP: flow.At(fp, 0)})
	return g.Sweep(flow.Routine{
		Code:      code,
		Entries:   map[uint64]*flow.Known{code.Start: g.Known(g.Called)},
		Otherwise: func(uint64) *flow.Known { return built },
	}).At(pc.Lookup())
}

// noTailCalls is for compiled functions.
func noTailCalls(uint64) bool { return false }
