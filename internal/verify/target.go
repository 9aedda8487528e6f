package verify

import (
	"io"

	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Target is a program that runs one instruction at a time.
type Target interface {
	// ReadAt reads the program's memory. It gives what it can of a range that is partly unreadable.
	io.ReaderAt
	// Next resumes the thread of the last stop and returns the next stop of any thread, which is
	// valid until the next call. Its error is io.EOF once the program has ended.
	Next() (*Stop, error)
	// Space returns the code that the program has had up to now.
	Space() unwind.Space
}

// A Stop is a thread that is about to run an instruction.
type Stop struct {
	Thread int
	Cause  Cause
	Time   uint64 // on the clock of the target's space
	Regs   unwind.Registers

	// When the cause is Interrupted: where the thread was, and where the system has saved that.
	InterruptedPC, InterruptedSP, SavedPCAt uint64
}

// A Cause says how a thread came to a stop.
type Cause uint8

// The causes.
const (
	Stepped     Cause = iota // it ran one instruction, or none
	Started                  // it is new, or has replaced its program, and has no callers
	Joined                   // it has callers that were not watched
	Interrupted              // it has entered the handler of a signal or an interrupt
	Ended                    // it is gone, and has no registers
)
