package capture

import "github.com/truestack-dev/truestack/internal/unwind"

// A Stopped is one thread of a program that has been halted or has crashed. Unknown fields are zero.
type Stopped struct {
	TID           int
	Name          string
	State         string  // such as "sleeping"
	Signal        string  // what it crashed with, such as "SIGSEGV at address 0x0"
	ThreadPointer uint64  // where its thread-local storage is
	Call          Syscall // as far as its source shows it; a machine.Machine finds it on the other CPUs
	// Snapshot has no stack pointer if the thread's registers could not be had.
	Snapshot unwind.Snapshot
}

// A Syscall is a system call that a thread waits in.
type Syscall struct {
	IsWaiting bool // otherwise the rest means nothing
	Number    int
	Arguments [6]uint64
}
