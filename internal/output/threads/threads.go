// Package threads writes the stacks of one process at one instant, as text or JSON.
package threads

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
	Goroutines []Goroutine
}

// A Thread is one of the operating system's threads.
type Thread struct {
	TID    int
	Name   string
	State  string // such as "sleeping"
	Signal string // set on the thread that crashed, such as "SIGSEGV at address 0x0"
	Stack  stack.Stack
}

// A Goroutine is one of the Go runtime's threads.
type Goroutine struct {
	ID      uint64
	State   string        // such as "chan receive"
	Wait    time.Duration // for how long it has been blocked, at least
	Creator *stack.Frame  // the go statement that started it
	TID     int           // the thread that runs it
	Stack   stack.Stack
}
