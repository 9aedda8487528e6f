package hotspot

import (
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A dialect is what the JVM does in its own way on one CPU.
type dialect struct {
	// A method of the interpreter is entered with itself and its caller's stack pointer in these.
	method, senderSP unwind.Reg
	// bcp points to the bytecode that is running. An interpreted frame has a copy from its latest call.
	bcp      unwind.Reg
	savedBCP flow.Place
	thread   unwind.Reg // points to the JVM's record of it
	// throwingPC has the return address on the way from C2's code to an exception's handler.
	throwingPC unwind.Reg
	// The call stub keeps these for C++, from an offset from its frame pointer downwards.
	callStubSaves []unwind.Reg
	callStubSlot  int64
	alignment     uint64 // of instructions
	// startsWithNop says that a compiled method's first instruction is there only to be overwritten.
	startsWithNop bool
	// overlaps says that an interpreted frame gives the unused part of its operand stack to its callee,
	// whose stack pointer may so lie above its own.
	overlaps bool
	// mend, if set, turns what is left of overwritten instructions in a copy of a method into nops.
	mend func(code []byte)
}

// dialects gives that of a feature release.
var dialects = map[elf.Machine]func(release uint64) dialect{elf.EM_X86_64: amd64Dialect, elf.EM_AARCH64: arm64Dialect}

// frames has the frames that the JVM builds on one CPU, and their rules.
type frames struct {
	*flow.Generated
	dialect
	cpu    arch.CPU
	sp, fp unwind.Reg

	interpreted flow.Frame // that has been built; its subject is the method
	// The points from which code is followed.
	atCall, atAdapter, atMethodEntry, inInterpreted, unknown *flow.Known

	// callStub is the rule for the frame through which C++ calls Java. Java code saves no register for
	// its caller, so this frame has them all.
	callStub *unwind.Rule
	rules    map[ruleKey]*unwind.Rule
}

type ruleKey struct {
	frame flow.Frame
	kind  stack.Kind
	via   stack.Via
}

func newFrames(cpu arch.CPU, d dialect) *frames {
	sp, fp := cpu.Layout().SP, cpu.Layout().FP
	f := &frames{Generated: flow.NewGenerated(cpu), dialect: d, cpu: cpu, sp: sp, fp: fp, rules: map[ruleKey]*unwind.Rule{}}
	f.interpreted = flow.Frame{SP: flow.At(fp, senderSPSlot), PC: flow.At(fp, wordSize), FP: flow.At(fp, 0), Subject: flow.At(fp, methodSlot)}
	f.inInterpreted = f.Known(f.interpreted)
	f.atCall = f.Known(f.Called)
	f.unknown = f.Known()
	// The interpreter's copy of its stack pointer serves once an adapter has aligned the real one.
	f.atAdapter = f.Known(f.Called, flow.Frame{SP: flow.In(d.senderSP, 0)})

	entering := flow.Frame{SP: flow.In(d.senderSP, 0), PC: f.Called.PC, FP: f.Called.FP, Subject: flow.In(d.method, 0)}
	if cpu.Convention().CallPushes {
		entering.PC = flow.At(sp, 0)
	}
	f.atMethodEntry = f.Known(entering)

	f.callStub = f.Rule(f.Linked, stack.KindTrampoline, stack.ViaRuntime)
	f.callStub.Lost = 0
	for i, reg := range d.callStubSaves {
		slot := unwind.FromCFA(d.callStubSlot - int64(2+i)*wordSize).Load()
		f.callStub.Saved = append(f.callStub.Saved, unwind.Saved{Reg: reg, Recipe: slot})
	}
	return f
}

// compiled returns a compiled frame that has been built. It uses the frame pointer as any other register.
func (f *frames) compiled(size int32) flow.Frame {
	if size <= wordSize {
		return f.Called
	}
	return flow.Frame{SP: flow.In(f.sp, size), PC: flow.AtCallerSP(-wordSize), FP: flow.AtCallerSP(-2 * wordSize)}
}

// rule returns the one rule for a frame, which must not be changed.
func (f *frames) rule(frame flow.Frame, kind stack.Kind, via stack.Via) *unwind.Rule {
	key := ruleKey{frame, kind, via}
	if f.rules[key] == nil {
		rule := f.Rule(frame, kind, via)
		_, fromSP := frame.SP.Above(f.sp)
		// While the return address is in a register, nothing of the frame need be on the stack.
		rule.SwitchesStack = !fromSP && f.overlaps || !frame.PC.InMemory()
		f.rules[key] = rule
	}
	return f.rules[key]
}

// always is for code that has one usual frame.
func always(known *flow.Known) func(uint64) *flow.Known {
	return func(uint64) *flow.Known { return known }
}
