package golang

import (
	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// The offsets that have not changed since Go 1.18. The linker and cgo know most of them too.
const (
	gStackHigh = 8
	gSchedSP   = 56
	gSchedPC   = 64
	mG0        = 0
)

// gSchedLink returns the offset of g.sched.lr. Go 1.25 took a word out of that record, which moved m.curg too.
func gSchedLink(curgOffset uint64) uint64 {
	if curgOffset == curgSince125 {
		return gSchedSP + 32
	}
	return gSchedSP + 40
}

// mAnchor is the address of the runtime's record of a thread.
const mAnchor unwind.AnchorKey = 'g'<<16 | 'o'<<8 | 'm'

// A walkState is what the steppers keep for later frames.
type walkState struct {
	nextCallbackSP    uint64 // where the next cgocallback frame is on the system stack; 0 before the first
	goroutineReplaced bool   // m.curg is no longer the goroutine that called into the system stack
}

// A switchState is how far a function that writes the stack pointer has come.
type switchState struct {
	phase switchPhase
	// Where asmcgocall keeps the goroutine and the depth of its stack, from the new stack pointer.
	gSlot, depthSlot uint64
	// After it has copied the stack pointer, the pclntab no longer counts what it subtracts.
	sawSave    bool
	sawSyscall bool
	sawCall    bool
}

type switchPhase int

const (
	home       switchPhase = iota // the stack pointer is at the function's own frame
	away                          // it has been moved
	calledAway                    // and the function has made its call there
)

// switchRule is the rule in a function that writes the stack pointer.
func (b *program) switchRule(f *pclntab.Func, name string, pc stack.PC, size int32) *unwind.Rule {
	state, plain := b.dialect.switchStateAt(f, pc.Addr()), b.plainRule(size)
	frame := switchFrame{program: b, conventions: b.dialect.conventions(), size: uint64(size), curgOffset: b.curgOffset()}
	switch {
	case b.hasLink && size == 0 && state.phase == home && state.sawCall: // the link register is gone
		return noRule
	case name == "runtime.cgocallback" && state.phase == home:
		return stepped(stack.ViaTable, callbackFrame{frame, false})
	case name == "runtime.clone" && state.phase == home && state.sawSyscall:
		return stepped(stack.ViaTable, cloneFrame{plain, frame.result})
	case state.phase == home:
		return plain
	case name == "runtime.mcall" || name == "runtime.clone":
		return root
	case name == "runtime.systemstack":
		return stepped(stack.ViaRuntime, systemstackFrame{frame})
	case name == "runtime.morestack":
		return stepped(stack.ViaRuntime, morestackFrame{frame})
	case name == "runtime.cgocallback":
		return stepped(stack.ViaRuntime, callbackFrame{frame, true})
	case name == "runtime.asmcgocall" && state.phase == calledAway:
		return stepped(stack.ViaRuntime, cgoCallFrame{frame, state.gSlot, state.depthSlot})
	case name == "runtime.asmcgocall":
		leaving := *plain
		leaving.Via, leaving.SwitchesStack = stack.ViaRuntime, true
		_, distance, _ := plain.CFA.Register()
		leaving.CFA = unwind.FromRegister(frame.cgoOldSP, distance)
		return &leaving
	default:
		return b.analyzed(f, pc, noRule)
	}
}

// A cloneFrame is that of runtime.clone just after its system call, where both threads run.
type cloneFrame struct {
	plain  *unwind.Rule
	result unwind.Reg
}

func (s cloneFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	if result, ok := frame.Reg(s.result); ok && result == 0 { // this is the new thread
		return stack.EndComplete
	}
	return frame.Apply(s.plain, caller)
}

// A switchFrame is the frame of a function that has moved the stack pointer away from it.
type switchFrame struct {
	*program
	conventions
	size       uint64
	curgOffset uint64
}

// threadState reads the runtime's records from a snapshot, and remembers if any was missing.
type threadState struct {
	frame   *unwind.Cursor
	missing bool
	sp      uint64
	m, curg uint64
}

func (s switchFrame) read(frame *unwind.Cursor) threadState {
	m, found := frame.Anchor(mAnchor)
	t := threadState{frame: frame, m: m}
	t.sp, _ = frame.Reg(s.cpu.SP)
	t.missing = !found || s.curgOffset == 0
	t.curg = t.word(t.m + s.curgOffset)
	return t
}

func (t *threadState) word(addr uint64) uint64 {
	value, ok := t.frame.Word(addr)
	t.missing = t.missing || !ok
	return value
}

// returnFrom finds the caller of the frame, given where its stack pointer was before the switch.
func (s switchFrame) returnFrom(t *threadState, sp uint64, caller *unwind.Registers) stack.End {
	if s.hasLink {
		return s.resume(t, t.word(sp), sp+s.size, caller)
	}
	return s.resume(t, t.word(sp+s.size), sp+s.size+uint64(s.cpu.WordSize), caller)
}

func (s switchFrame) resume(t *threadState, pc, sp uint64, caller *unwind.Registers) stack.End {
	if t.missing {
		return stack.EndMemoryMissing
	}
	caller.PC = stack.ReturnAddress(pc)
	caller.Set(s.cpu.SP, sp)
	return 0
}

type systemstackFrame struct{ switchFrame }

func (s systemstackFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	t := s.read(frame)
	return s.returnFrom(&t, t.word(t.curg+gSchedSP), caller)
}

type morestackFrame struct{ switchFrame }

func (s morestackFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	t := s.read(frame)
	// A stack check is also how a goroutine is preempted, and then the scheduler runs on from here.
	if s.walk.In(frame).goroutineReplaced || !t.missing && t.curg == 0 {
		return stack.EndComplete
	}
	if s.hasLink { // the function that ran out of stack has no frame yet
		caller.Set(s.link, t.word(t.curg+gSchedLink(s.curgOffset)))
	}
	return s.resume(&t, t.word(t.curg+gSchedPC), t.word(t.curg+gSchedSP), caller)
}

// An executeFrame is that of runtime.execute, which sets m.curg to the next goroutine.
type executeFrame struct {
	*program
	plain *unwind.Rule
}

func (s executeFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	s.walk.In(frame).goroutineReplaced = true
	return frame.Apply(s.plain, caller)
}

// A cgoCallFrame is that of asmcgocall while C runs.
type cgoCallFrame struct {
	switchFrame
	gSlot, depthSlot uint64
}

func (s cgoCallFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	t := threadState{frame: frame}
	t.sp, _ = frame.Reg(s.cpu.SP)
	g, depth := t.word(t.sp+s.gSlot), t.word(t.sp+s.depthSlot)
	if g == 0 { // called on the system stack, so the slot holds the old stack pointer itself
		return s.returnFrom(&t, depth, caller)
	}
	return s.returnFrom(&t, t.word(g+gStackHigh)-depth, caller)
}

// A callbackFrame is that of cgocallback. It has a twin on each stack, and the one on the system
// stack holds the stack pointer of the next one out.
type callbackFrame struct {
	switchFrame
	onGoroutine bool
}

func (s callbackFrame) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	t := s.read(frame)
	sp, twin := t.sp, s.walk.In(frame).nextCallbackSP
	if twin == 0 {
		twin = t.word(t.word(t.m+mG0) + gSchedSP)
	}
	if s.onGoroutine {
		sp = twin
	} else {
		t.missing = false // the runtime's records matter only to callbacks further out
	}
	if sp == twin {
		s.walk.In(frame).nextCallbackSP = t.word(sp + s.callbackSlot)
	}
	return s.returnFrom(&t, sp, caller)
}
