// Package dumped is the model of a program at one instant: what a dump finds and an output writes.
package dumped

import (
	"time"

	"github.com/truestack-dev/truestack/stack"
)

// A Process is what a dump shows. Its stacks are already filtered, and unknown fields are zero.
type Process struct {
	PID    int
	Name   string
	Signal string   // what ended the process, such as "SIGSEGV"
	Notes  []string // what the reader should know, such as that the core file is cut short
	// Deadlocks has the IDs of the threads in each cycle. Each waits for the next, and the last for the first.
	Deadlocks  [][]int
	Samples    int // how many dumps the threads' Progress is from
	Threads    []Thread
	Goroutines []Thread
	Tasks      []Thread // those of other runtimes, such as virtual threads
}

// A Thread is one of the operating system's threads, or one that a runtime schedules on those.
type Thread struct {
	ID     int
	Name   string
	State  string // such as "sleeping" or "chan receive"
	Signal string // set on the thread that crashed, such as "SIGSEGV at address 0x0"
	Stack  stack.Stack

	WaitsFor *Lock
	Call     *Call
	Progress Progress

	// Only firmware's threads have these.
	Fault      *Fault
	Overflow   *Overflow
	Exceptions map[uint64]string // what each exception frame is, by its token

	// Only a runtime's own threads have these.
	Wait    time.Duration // for how long it has been blocked, at least
	Creator *stack.Frame  // the statement that started it
	Carrier int           // the ID of the system's thread that runs it
}

// A Lock is what a blocked thread waits for.
type Lock struct {
	Kind    string // such as "mutex"
	Address uint64
	Name    string // of its variable, or of its class
	// Owner is the ID of the thread that holds it. If there is none to name, NoOwner says why.
	Owner   int
	NoOwner NoOwner
	IsTimed bool // the waiter will give up
}

// NoOwner is the reason why a lock's owner is not named.
type NoOwner string

// The reasons, as JSON has them.
const (
	NotRecorded NoOwner = "not-recorded" // such a lock does not say who holds it
	NotAThread  NoOwner = "not-a-thread" // it names none of the process's threads
	Changing    NoOwner = "changing"     // it is being taken or released
)

// A Call is a system call that a thread waits in.
type Call struct {
	Name          string
	HasDescriptor bool
	Descriptor    int
	Path          string // as /proc has it, such as "/var/log/app" or "pipe:[4312]"
	Socket        string // such as "tcp 10.0.0.2:4312"
	Peer          string
}

// Progress is what a thread did between some dumps.
type Progress string

// Its values, as JSON has them.
const (
	Stuck    Progress = "stuck"    // it never ran
	Waking   Progress = "waking"   // it mostly waits, but not all the time
	Spinning Progress = "spinning" // it runs, but comes back to the same state
	Busy     Progress = "busy"
)

// Exception returns what a frame of the thread is, such as "SysTick", if it is an exception's.
func (t *Thread) Exception(f *stack.Frame) string {
	if f.Kind != stack.KindSignal {
		return ""
	}
	return t.Exceptions[f.Token]
}

// A Fault is why the CPU left a thread for a handler.
type Fault struct {
	Cause             string
	Address, PC       uint64 // the one that was asked for, and the instruction that asked
	HasAddress, HasPC bool
}

// An Overflow is a stack pointer that is some bytes past the limit of its stack.
type Overflow struct{ Limit, Bytes uint64 }
