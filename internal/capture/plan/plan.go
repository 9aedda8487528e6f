// Package plan lets a runtime say, as data, what to copy beside a thread's stack at the instant of
// a sample.
//
// A plan is a short program over a few slots of 64 bits. It starts from a register, the thread
// pointer or an address, follows pointers and lists, and copies spans. [Plan.Run] runs it on a halted
// thread, and the eBPF program runs it in the interrupt. Both only copy: neither knows a runtime.
//
// A plan meets hostile memory, so nothing in it can fail. What cannot be read loads as 0 and is not
// copied, and a plan that goes past a limit stops with what it has. The runtime then finds bytes
// missing, and says so.
//
// The two differ where an interrupt cannot wait: there a page that is not in memory cannot be read, and
// a plan has a limit on its time too.
package plan

import "slices"

// The limits of a plan, which the eBPF program shares.
const (
	NumSlots   = 32
	MaxSteps   = 256       // in a plan; those that Join puts after them are not run
	MaxRun     = 48 << 10  // steps taken for one sample
	MaxCopy    = 512       // bytes in one copy
	MaxCopied  = 512 << 10 // bytes for one sample, where each copy counts as its size in whole words and CopyHeader
	CopyHeader = 16
	MaxStacks  = 4
	MaxAnchors = 4
)

// A Plan runs from its first step until it passes its last. Every slot starts as 0.
type Plan []Step

// A Slot holds one word while a plan runs.
type Slot uint8

// Zero is the slot that no step sets.
const Zero Slot = 0

// A Step is an operation with its operands. Sums wrap around.
type Step struct {
	Op      Op
	A, B, C Slot
	N       uint32 // a size, or the index of a step
	Value   uint64
}

// An Op is what a step does.
type Op uint8

// The operations.
const (
	OpAdd           Op = iota // A = B + Value
	OpSubtract                // A = B - C
	OpMask                    // A = B & Value
	OpRegister                // A = the register with DWARF number N, or 0 if it is not known
	OpPC                      // A = the pc
	OpThreadPointer           // A = the address of the thread's own storage, or 0
	OpLoad                    // A = the word at B + Value, from the latest OpCopy if that has copied it
	OpCopy                    // copy N bytes from B + Value, if all can be read
	OpStack                   // declare the Stack{Low: A, High: B, LeftAt: C}
	OpAnchor                  // the snapshot's anchor N is A
	OpJumpIfEqual             // go to step N if A == B
	OpJumpIfBelow             // go to step N if A < B
	OpScale                   // A = B + C * Value
	OpCopyUpTo                // like OpCopy, of C bytes if that is fewer
	OpShiftRight              // A = B >> (C+Value)%64
	OpAnd                     // A = B & C
	OpXor                     // A = B ^ C
)

// A Stack is one that a runtime has made or switched from. A capture copies a thread's stack up to the
// High of the Stack that holds its stack pointer, and each other one from LeftAt.
type Stack struct {
	Low, High uint64 // equal if the bounds are not known, so that the capture has to find its end
	LeftAt    uint64 // where its live frames start while the thread is elsewhere; 0 if it has none
}

// Holds reports whether addr is within the stack's bounds.
func (s Stack) Holds(addr uint64) bool { return s.Low <= addr && addr < s.High }

// Join returns the plan that runs each of several in turn. A builder's plan sets each slot before it
// reads it, so they do not disturb each other.
func Join(plans ...Plan) Plan {
	var joined Plan
	for _, p := range plans {
		moved := slices.Clone(p)
		for i := range moved {
			if moved[i].Op == OpJumpIfEqual || moved[i].Op == OpJumpIfBelow {
				moved[i].N += uint32(len(joined))
			}
		}
		joined = append(joined, moved...)
	}
	return joined
}
