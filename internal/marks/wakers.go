package marks

import (
	"slices"

	"github.com/truestack-dev/truestack/stack"
)

// These are frames in the stack of a wait whose waker was recorded.
const (
	WokenBy       = "[woken by]" // between the waiter's stack and the waker's
	KernelWaker   = "[kernel]"   // in place of the waker's: a timer, an interrupt or a thread of the kernel's
	OutsiderWaker = "[another process]"
	ExitWaker     = "[exit]" // a process of the target that has given up its memory
)

type wakeNames []string

func (names wakeNames) Symbols(addr, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: names[addr-1]}}
}

var (
	wakeMarks  = wakeNames{WokenBy, KernelWaker, OutsiderWaker, ExitWaker}
	wakeModule = &stack.Module{Path: "[wakers]", Symbols: wakeMarks}
)

// WakeLocation returns the frame with one of those names. It is of a kind that every view shows.
func WakeLocation(name string) stack.Location {
	return stack.Location{Module: wakeModule, PC: stack.ExactPC(uint64(slices.Index(wakeMarks, name) + 1)), Kind: stack.KindVMNative, Via: stack.ViaRuntime}
}
