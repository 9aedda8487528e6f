// Package dumped is the model of a program at one instant: what a dump finds and an output writes.
package dumped

import (
	"time"

	"github.com/truestack-dev/truestack/stack"
)

// A Process is what a dump shows. Its stacks are already filtered, and unknown fields are zero.
type Process struct {
	PID        int
	Name       string
	Signal     string   // what ended the process, such as "SIGSEGV"
	Notes      []string // what the reader should know, such as that the core file is cut short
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

	// Only a runtime's own threads have these.
	Wait    time.Duration // for how long it has been blocked, at least
	Creator *stack.Frame  // the statement that started it
	Carrier int           // the ID of the system's thread that runs it
}
