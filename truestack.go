// Package truestack gets the symbolized stacks of a process, a core file or a snapshot, and records, reads,
// merges and writes profiles.
//
// Package stack has the model of a stack and its filters, symbolize names addresses, and vmtrace
// walks the generated code of your own virtual machine.
package truestack

import (
	"errors"
	"time"

	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/stack"
)

// Options say where code and debug data are, and which frames to keep. The zero Options will do for
// a program on this machine.
type Options struct {
	// ELF is the program, and Sysroot a copy of its machine's files. They are for a file from elsewhere.
	ELF, Sysroot string
	DebugDirs    []string
	Filter       stack.Filter
	// Warn hears of each problem that costs names or frames. It may be nil.
	Warn func(error)
}

// A Dump is a program at one instant.
type Dump struct {
	Threads    []Thread // one that crashed comes first
	Goroutines []Thread
	Tasks      []Thread // Java's virtual threads, and asyncio's suspended tasks
	// Deadlocks has the IDs of the threads in each cycle. Each waits for the next, and the last for the first.
	Deadlocks [][]int
}

// A Thread is one of the system's threads, a goroutine or a task. Unknown fields are empty.
type Thread struct {
	ID     int
	Name   string
	State  string // such as "sleeping" or "chan receive"
	Signal string // what it crashed with
	Stack  stack.Stack

	WaitsFor *Lock

	// Only a goroutine or a task has these.
	Carrier int           // the ID of the thread that runs it
	Wait    time.Duration // for how long it has been blocked, at least
	Creator *stack.Frame  // the statement that started it
}

// A Lock is what a blocked thread waits for. Unknown fields are empty.
type Lock struct {
	Kind    string // such as "mutex", "join" or "monitor"; docs/dump.md lists them
	Address uint64
	Name    string // of its variable, or in Java of its class
	Owner   int    // the ID of the thread that holds it, unless NoOwner says why there is none to name
	NoOwner string // "not-recorded", "not-a-thread" or "changing"
	Timed   bool   // the waiter will give up
}

// DumpProcess halts another process on Linux for as long as it takes to copy its stacks and, for
// Node or a JVM, to walk them.
//
// So that the other process is never left halted, the calling one is sent SIGCONT if it stands still
// for a tenth of a second during the halt. Warn is not called until the halt is over.
func DumpProcess(pid int, options Options) (*Dump, error) {
	return options.convert(dump.Process(pid, options.forDump()))
}

// DumpFile reads a core file, or a Zephyr coredump.
func DumpFile(path string, options Options) (*Dump, error) {
	return options.convert(dump.File(path, options.forDump()))
}

func (o *Options) forDump() dump.Options {
	return dump.Options{ELF: o.ELF, Sysroot: o.Sysroot, Filter: o.Filter, Modules: moduleOptions(o.DebugDirs, o.Warn)}
}

func (o *Options) convert(p *dumped.Process, err error) (*Dump, error) {
	if err != nil {
		return nil, err
	}
	for _, note := range p.Notes {
		if o.Warn != nil {
			o.Warn(errors.New(note))
		}
	}
	return &Dump{Threads: publish(p.Threads), Goroutines: publish(p.Goroutines), Tasks: publish(p.Tasks), Deadlocks: p.Deadlocks}, nil
}

// publish keeps the fields that the library promises, so that the others are free to change.
func publish(threads []dumped.Thread) []Thread {
	var public []Thread
	for _, t := range threads {
		thread := Thread{ID: t.ID, Name: t.Name, State: t.State, Signal: t.Signal, Stack: t.Stack, Carrier: t.Carrier, Wait: t.Wait, Creator: t.Creator}
		if lock := t.WaitsFor; lock != nil {
			thread.WaitsFor = &Lock{Kind: lock.Kind, Address: lock.Address, Name: lock.Name, Owner: lock.Owner, NoOwner: string(lock.NoOwner), Timed: lock.IsTimed}
		}
		public = append(public, thread)
	}
	return public
}
