// Package dump finds the stacks of all threads of a program at one instant.
//
// Each source has a file here that fills in a target. Walking, naming and filtering are shared.
package dump

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Options say where a target's code is, and which frames to show.
type Options struct {
	ELF     string // the program, where the source does not lead to it
	Sysroot string // the folder that holds the files of the machine that the source came from
	Modules objfile.Options
	Filter  stack.Filter
	// SkipWaits halts a running process only for its stacks, so that a benchmark can tell what the rest costs.
	SkipWaits bool
}

// MaxSamples bounds the dumps that [Samples] takes, since it keeps the registers of each.
const MaxSamples = 1000

// A target is a program at one instant, before any stack is walked.
type target struct {
	dumped.Process // without threads or goroutines

	cpu         arch.CPU
	space       unwind.Space
	stopped     []capture.Stopped
	now         uint64 // on the samples' clock, or 0 if that is not known
	schedulers  []vm.Tasks
	tasks       []task
	taskWalkers []vm.TaskWalker
	walkedTasks []vm.WalkedTask

	waits waits

	walker   *unwind.Walker
	early    map[int]stack.Trace // of the threads that were walked before the others, by ID
	ownNames map[int]string      // that their language has for threads, by ID
	traces   []stack.Trace       // of the threads, once they are walked
}

// walk unwinds the threads, unless that has been done.
func (t *target) walk() {
	if t.traces != nil {
		return
	}
	t.traces = make([]stack.Trace, len(t.stopped))
	for i := range t.stopped {
		trace, walked := t.early[t.stopped[i].TID]
		if !walked {
			trace = t.walkThread(&t.stopped[i])
		}
		t.traces[i] = trace
	}
}

func (t *target) walkThread(thread *capture.Stopped) stack.Trace {
	if t.walker == nil {
		t.walker = unwind.NewWalker(t.cpu.Layout())
	}
	trace := stack.Trace{End: stack.EndMemoryMissing}
	if _, ok := thread.Snapshot.Regs.Get(t.cpu.Layout().SP); ok {
		t.walker.Walk(t.space, &thread.Snapshot, &trace)
		t.askForName(thread.TID)
	}
	return trace
}

// askForName follows a walk of the thread.
func (t *target) askForName(tid int) {
	namer, canName := t.space.(vm.ThreadNamer)
	if !canName {
		return
	}
	if name, ok := namer.ThreadName(); ok {
		if t.ownNames == nil {
			t.ownNames = map[int]string{}
		}
		t.ownNames[tid] = name
	}
}

// resolve walks and names every stack. The result needs none of the target's files.
func (t *target) resolve(filter stack.Filter) *dumped.Process {
	return t.resolveWith(newNamer(), filter)
}

func (t *target) resolveWith(names *namer, filter stack.Filter) *dumped.Process {
	t.walk()
	result := t.Process
	for i := range t.stopped {
		thread := &t.stopped[i]
		result.Threads = append(result.Threads, dumped.Thread{
			ID: thread.TID, Name: cmp.Or(t.ownNames[thread.TID], thread.Name), State: thread.State, Signal: thread.Signal,
			Stack: filter.Apply(names.expand(t.traces[i])),
		})
	}
	t.waits.explain(t.traces, &result)
	result.Goroutines = t.resolveTasks(names, filter)
	for _, task := range t.walkedTasks {
		result.Tasks = append(result.Tasks, dumped.Thread{
			ID: int(task.ID), Name: task.Name, State: task.State, Carrier: task.Carrier, Stack: filter.Apply(names.expand(task.Trace)),
		})
	}
	if filter.View == stack.ViewAsync && !t.knowsAwaiters() {
		result.Notes = append(result.Notes, marks.NoAwaiters)
	}
	return &result
}

func (t *target) knowsAwaiters() bool {
	tells := func(trace stack.Trace) bool {
		return slices.ContainsFunc(trace.Locations, func(l stack.Location) bool { return marks.TellsOfAwaiters(&l) })
	}
	return slices.ContainsFunc(t.traces, tells) || slices.ContainsFunc(t.walkedTasks, func(task vm.WalkedTask) bool { return tells(task.Trace) })
}
