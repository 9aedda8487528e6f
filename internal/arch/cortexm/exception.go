package cortexm

import (
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// An ExceptionReturn is what the CPU puts in lr on entry to a handler. Its bits say where the
// interrupted code's registers are.
type ExceptionReturn uint32

const firstExceptionReturn = 0xffffff80

// AsExceptionReturn reports whether a return address is one, with or without its lowest bit.
func AsExceptionReturn(addr uint64) (ExceptionReturn, bool) {
	const reserved = 1 << 1 // set in the value that lr has after a reset
	return ExceptionReturn(addr), firstExceptionReturn <= addr && addr < 1<<32 && addr&reserved == 0
}

// OnProcessStack reports whether the frame is at the process stack pointer, not the main one.
func (e ExceptionReturn) OnProcessStack() bool { return e&(1<<2) != 0 }

// Where an exception frame holds two of its words.
const (
	FramePC   = 24
	FrameXPSR = 28
)

// FrameSize returns how far the interrupted stack pointer is above a frame that holds the given xPSR.
func (e ExceptionReturn) FrameSize(xpsr uint64) uint64 {
	const integersOnly, padded = 1 << 4, 1 << 9
	size := uint64(32)
	if e&integersOnly == 0 {
		size += 72 // s0 to s15, FPSCR and a spare word
	}
	if xpsr&padded != 0 {
		size += 4
	}
	return size
}

var (
	exceptionReturns = codemap.Range[*unwind.Code]{
		Start: firstExceptionReturn - 1, End: 1 << 32,
		Code: unwind.NewCode(&stack.Module{Path: exceptionName, Symbols: exceptions{}}, exceptions{}),
	}
	exceptionFrame = &unwind.Rule{
		Kind: stack.KindSignal, Via: stack.ViaRuntime, Planted: true, Interrupted: true, SwitchesStack: true, Stepper: exceptions{},
		Identify: noteInterrupted,
	}
	noException = &unwind.Rule{NoCall: true, End: stack.EndBadAddress}
)

const exceptionName = "[exception]"

// exceptions names and unwinds the frames that the CPU pushes.
type exceptions struct{}

func (exceptions) Symbols(_, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: exceptionName}}
}

func (exceptions) Rule(pc stack.PC) *unwind.Rule {
	if _, ok := AsExceptionReturn(pc.Addr()); !ok {
		return noException
	}
	return exceptionFrame
}

// This is clear only after a change of security state, whose frame is on a stack that we do not have.
const plainStacking = 1 << 5

func (e ExceptionReturn) stackPointer() unwind.Reg {
	if e.OnProcessStack() {
		return PSP
	}
	return SP
}

// noteInterrupted makes the exception whose handler was interrupted the frame's token.
func noteInterrupted(frame *unwind.Cursor, location *stack.Location) {
	const toThreadMode = 1 << 3
	e := ExceptionReturn(frame.PC().Addr())
	if e&toThreadMode != 0 || e&plainStacking == 0 {
		return
	}
	if at, ok := frame.Reg(e.stackPointer()); ok {
		xpsr, _ := frame.Word(at + FrameXPSR)
		location.Token = uint64(ExceptionIn(xpsr))
	}
}

// Interrupted reports whether a location is an exception frame, and whose handler that has interrupted, if any.
func Interrupted(location *stack.Location) (handler Exception, isFrame bool) {
	return Exception(location.Token), location.Module == exceptionReturns.Code.Module()
}

func (exceptions) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	e := ExceptionReturn(frame.PC().Addr())
	if e&plainStacking == 0 {
		return stack.EndNoRule
	}
	base := e.stackPointer()
	at, ok := frame.Reg(base)
	if !ok {
		return stack.EndMemoryMissing
	}
	for reg := R4; reg <= PSP; reg++ {
		if value, ok := frame.Reg(reg); ok && (reg <= R11 || reg == PSP && base != PSP) {
			caller.Set(reg, value)
		}
	}
	for i, reg := range [...]unwind.Reg{0, 1, 2, 3, R12, LR, pc, XPSR} {
		value, ok := frame.Word(at + 4*uint64(i))
		if !ok {
			return stack.EndMemoryMissing
		}
		caller.Set(reg, value)
	}
	resume, _ := caller.Get(pc)
	xpsr, _ := caller.Get(XPSR)
	caller.PC = stack.ExactPC(resume &^ 1)
	caller.Set(SP, at+e.FrameSize(xpsr))
	return 0
}
