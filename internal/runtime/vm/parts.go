package vm

import (
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Span is a range of a process's addresses.
type Span struct{ Start, End uint64 }

// Contains reports whether addr is in the span.
func (s Span) Contains(addr uint64) bool { return s.Start <= addr && addr < s.End }

// Moved returns where a span of a file's own addresses is in a process.
func (s Span) Moved(bias uint64) Span { return Span{Start: s.Start + bias, End: s.End + bias} }

// Code is the part that says what code was at an address at a time, and its rules.
type Code interface {
	// Lookup returns the code that was at addr at the given time, if the runtime knows better than
	// the mapping there. The walker uses the range for other addresses of the same stack, so it
	// must not reach into code that the runtime would answer differently for.
	Lookup(addr, time uint64, mapping Mapping) (codemap.Range[*unwind.Code], bool)
	// Claims returns the span of the code of files that Lookup also wants to be asked about, such as
	// an interpreter that was compiled ahead of time. It is always asked about generated code.
	Claims() Span
}

// A Mapping is the code at an address, as the kernel knows it.
type Mapping struct {
	codemap.Range[*unwind.Code]
	Generated bool // as in [Mapped]
}

// A Planner is the part that says what to copy at the instant of a sample.
type Planner interface {
	// Plan is asked again until it is final: the process may not have got far enough to tell all.
	Plan() (steps plan.Plan, final bool)
}

// Frames is the part that says which of the language's frames a native frame stands for.
type Frames interface {
	// Hosts returns the native code whose frames stand for others. A child of the process gets an
	// instance of its own, since an interpreter runs on after a fork.
	Hosts() []Hosted
}

// Hosted is a span of native code, and who knows what its frames stand for.
type Hosted struct {
	Span
	Host unwind.Host
	// Saved are the registers that the code saves by hand, so that its unwind table does not tell.
	Saved []unwind.Saved
}

// HostedIn gives a host the spans of a file that is loaded at a bias.
func HostedIn(spans []Span, bias uint64, host unwind.Host, saved ...unwind.Saved) (hosted []Hosted) {
	for _, span := range spans {
		hosted = append(hosted, Hosted{Span: span.Moved(bias), Host: host, Saved: saved})
	}
	return hosted
}

// A ThreadNamer is an instance whose language has its own names for threads.
type ThreadNamer interface {
	// ThreadName returns the name of the thread of the latest walk, if it has one. It may read the process.
	ThreadName() (name string, ok bool)
}

// Tasks is the part that knows the stacks which exist with no thread. The process stands still
// during each call.
type Tasks interface {
	// PrepareTasks reads what does not change as the program runs, so it is the one that needs no halt.
	PrepareTasks() error
	// Tasks lists them, given the threads with what the plan has copied. With an error, it still
	// returns those that it could read.
	Tasks(threads []capture.Stopped) ([]Task, error)
	// IsOwn reports whether the trace of a task's thread is that of the task, and not of a scheduler.
	IsOwn(task *Task, trace *stack.Trace) bool
	// InHand returns the task that a thread has in hand, whichever stack it is on. It reports false
	// until the runtime has started, and needs no PrepareTasks.
	InHand(regs *unwind.Registers, threadPointer uint64) (task Held, ok bool)
	// Yields reports whether a thread that leaves its task's stack at a pc goes on for itself, and not
	// on the task's behalf.
	Yields(pc uint64) bool
}

// A Task is a stack that a runtime schedules.
type Task struct {
	ID           uint64
	State        string // as in the runtime's own traces
	Lock         *Lock  // that it waits for, or nil
	WaitingSince uint64 // on the samples' clock; 0 if that is not known
	// Creator is the call that started it, but for its module. It is nil if there is none.
	Creator *stack.Location
	// Thread runs it, and Host may hold some of its callers, as when C has called it. They point
	// into the list of threads, or are nil.
	Thread, Host *capture.Stopped

	// Regs are those with which it was left. They have no stack pointer if they are known to be stale.
	Regs    unwind.Registers
	Stack   plan.Stack
	Records []unwind.Region // what a walk reads beside the stacks
}

// A Held is the task that a thread has in hand.
type Held struct {
	Record uint64 // the address of the runtime's record of it; 0 if the thread has no task
	Stack  Span
	// StartSP is the lowest that the stack pointer can be as a task starts, pointing at its root's address.
	StartSP uint64
}

// A Follower is an instance that reads its process after the sample.
type Follower interface {
	// MaxDelay is how soon after a sample the walk should happen.
	MaxDelay() time.Duration
}

// A Watcher is a follower that needs to have looked at its process before a sample as well.
type Watcher interface {
	Follower
	// Watch is called between batches of samples.
	Watch()
	// IsRestless reports whether that must be as often as MaxDelay says, even while no sample comes.
	IsRestless() bool
}

// A TaskWalker is the same part as [Tasks], for tasks whose frames lie on no stack that the walker could read.
type TaskWalker interface {
	// MayHaveTasks is asked before a halt. If it reports false, threads that sleep are left alone.
	MayHaveTasks() bool
	// WalkTasks needs the process to stand still. With an error, it still returns those that it could read.
	WalkTasks(threads []WalkedThread) ([]WalkedTask, error)
}

// A WalkedThread is a thread with its trace.
type WalkedThread struct {
	*capture.Stopped
	Trace *stack.Trace
}

// A WalkedTask is a task with its trace.
type WalkedTask struct {
	ID          uint64
	Name, State string
	Carrier     int // the thread that runs it, or 0
	Trace       stack.Trace
}

// A Poller is a [Tasks] that can read those which wait while the process runs.
type Poller interface {
	// PollTasks fails only if it can read none. What it gives to visit is valid until that returns.
	PollTasks(visit func(*Waiting)) error
}

// A Waiting is a task that no thread runs.
type Waiting struct {
	Group      string // stands for a thread's name, such as "goroutines: select"
	IsRunnable bool   // it waits only for a CPU
	Snapshot   unwind.Snapshot
	Labels     labels.Set
}

// A Labeler is an instance whose program can say what a thread is doing.
type Labeler interface {
	// Labels reads them from what the plan has copied.
	Labels(snapshot *unwind.Snapshot) labels.Set
}
