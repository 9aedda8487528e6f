// Package capture is what every source of samples emits. Each source has a folder below this one.
// A source copies registers and memory, and never unwinds.
package capture

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Thread identifies a thread, in our own pid namespace.
type Thread struct{ PID, TID int }

// A Sample is a thread at one event. Its memory belongs to the source, and is valid only during
// the call that it is passed to, unless that is a [Keeper]'s.
type Sample struct {
	Thread
	Value int64 // what the sample stands for, such as nanoseconds of CPU time
	// Leaving marks a thread that is giving up its CPU. The sample stands for the wait that follows,
	// Value times over.
	Leaving bool
	Awaited Awaited // by a thread that is leaving, if the source can tell
	// Wake, if not nil, marks what is no sample, but the end of another thread's wait.
	Wake *Wake
	Heap *HeapEvent // nil unless the source follows an allocator
	// Last marks what is no sample, but the stack with which a thread is ending. It stands for that of the
	// thread's later samples, which are UserGone.
	Last bool

	Kernel    []uint64 // the pc, then return addresses; empty if the thread was in user code
	KernelCut bool     // the kernel's limit on depth was reached

	Chain    []uint64 // if User is UserChain: the pc, then what the kernel took for return addresses
	ChainCut bool     // the kernel's limit on depth was reached

	// PlanTag came with the plan that was run. A source runs ahead of its reader, so the plan may be that
	// of an earlier program. It is [Untagged] if the plan was made for no program in particular.
	PlanTag uint32

	User     UserState
	Snapshot unwind.Snapshot // its Time is always set, the rest only if User is UserCaptured or UserX86
}

// Untagged is a value of Sample.PlanTag.
const Untagged = 0

// UserState says whether a sample has a user-space side.
type UserState uint8

// The states of a sample's user-space side.
const (
	UserCaptured UserState = iota
	UserGone               // the thread is exiting and has given up its memory
	UserNone               // the thread only ever runs in the kernel
	UserForeign            // the thread runs code for a CPU that we do not know, such as 32-bit Arm
	UserX86                // like UserCaptured, for 32-bit code on x86-64 and with the registers of x86-64
	UserChain              // only addresses were recorded, by following frame pointers
)

// A FileID tells a file from any other that has had its path.
type FileID struct {
	Major, Minor uint32 // of the device
	Inode        uint64
	Generation   uint64 // tells the uses of one inode number apart; 0 if unknown
}

// VDSO is the path of the code that the kernel maps into every process.
const VDSO = "[vdso]"

// MaxVDSO bounds its size.
const MaxVDSO = 64 << 10

// A Mapping is a span of an address space.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // in the file
	Path       string // as the kernel gives it: it may end in " (deleted)", be a name such as [VDSO], or be empty
	File       FileID
	BuildID    string // in hex, if the source noted it
	Executable bool
	Guard      bool // it can be neither read, written nor run
}

// TrimDeleted removes the mark that the kernel puts after the path of an unlinked file.
func TrimDeleted(path string) string { return strings.TrimSuffix(path, " (deleted)") }

// A Handler receives what a source saw, in time order but for samples a moment apart.
type Handler interface {
	Sample(sample *Sample)
	Map(time uint64, thread Thread, mapping Mapping)
	// Fork reports a new thread, or a new process if the two PIDs differ.
	Fork(time uint64, parent, child Thread)
	// Exec reports that a process has lost all its mappings. A Rename follows.
	Exec(time uint64, thread Thread)
	Rename(thread Thread, name string)
	Exit(time uint64, thread Thread)
	// SwitchOut and SwitchIn report that a thread has left a CPU, and that it has one again. They
	// may come before the sample that was taken as it left.
	SwitchOut(time uint64, thread Thread, preempted bool)
	SwitchIn(time uint64, thread Thread)
	// GapStart and GapEnd enclose a time in which calls of Map, Fork, Exec, Rename and Exit may have
	// been lost. Gaps may overlap.
	GapStart(time uint64)
	GapEnd(time uint64)
}

// A Keeper is a handler that may go on using the bytes of samples' regions. Its source must call Flush before it
// reuses those, and at the end of each batch.
type Keeper interface {
	IsKeeping() bool
	Flush()
}
