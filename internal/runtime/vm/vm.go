// Package vm is the contract that every language runtime stands behind. A runtime is read from
// outside its process, whether that is running or a core file. Package known lists them.
//
// State is split by lifetime. What is true of a file is worked out once, and shared by all that run it.
// What is true of a process lives and dies with it. Two processes may be walked at once, so a walk must
// not change a Binary.
//
//	Runtime.Load(file)     gives a Binary:    versions, offsets, the interpreter's code
//	Binary.Attach(target)  gives an Instance: addresses, caches
//
// An instance has whichever of five parts it needs: [Code], [Planner], [Frames], [Tasks] and [Locks].
//
// What changes is copied at the sample, by a plan. What does not may be read late, with a fingerprint
// that was taken at the sample, since any address can be freed and used again.
package vm

import (
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Runtime recognizes the files of one language's implementation.
type Runtime interface {
	// Load returns nil if the file is not the runtime's, and must be quick to say so. An error is a
	// warning for the user: the file is the runtime's, but cannot be read. It runs in a mapped.Guard.
	Load(file File) (Binary, error)
}

// A File is what an executable mapping holds.
type File struct {
	CPU arch.CPU
	// Generated says that it is no program, but memory that a JIT may fill. Otherwise ELF is set.
	Generated bool
	ELF       *elf.File
}

// A Binary is a file that holds a runtime.
type Binary interface {
	// Attach is called when a process that has no instance of the runtime maps the file's code. The
	// process may not have run any of it yet. It returns nil if there is nothing to read.
	Attach(target *Target, mapped Mapped) Instance
}

// An Instance is a runtime in one process. One that holds files open is also an io.Closer.
type Instance any

// A Compiled is a Binary with tables of its own, for code that was compiled ahead of time.
// Addresses are the file's own.
type Compiled interface {
	// Rule returns nil for code that the tables do not describe.
	Rule(pc stack.PC) *unwind.Rule
	FunctionStart(addr uint64) (start uint64, ok bool)
	FunctionNamed(name string) (start uint64, ok bool)
}

// A Glued is the Binary of an interpreter. Between its language's frames, the default view hides its glue.
type Glued interface {
	// IsGlue reports whether one of its native functions does nothing but pass a call on.
	IsGlue(function string) bool
}

// A Callable is a Binary with functions that are not entered as C's are. Addresses are the file's own.
type Callable interface {
	// Entries yields the name and entry of each, such that a call from the source passes only one.
	Entries() iter.Seq2[string, Entry]
	// EntryOf returns the entry of the function that starts at an address.
	EntryOf(start uint64) (entry Entry, ok bool)
}

// An Entry is an instruction that each call of a function runs once, with its arguments in place.
type Entry struct {
	Addr      uint64
	Arguments []string // the registers that hold the first ones, by the names in the CPU's manual
}

// A Scheduler is a Runtime that runs code on stacks of its own making, which may lie close together.
type Scheduler interface {
	// TaskKind returns the kind of that code.
	TaskKind() stack.Kind
}

// A Prober is a Runtime whose threads can be recognized with no word of their program, which comes too
// late for a short process.
type Prober interface {
	// Probe returns the plan for a process that has none yet. On other threads it must end at once.
	Probe(cpu arch.CPU) plan.Plan
}

// A Launcher is a Runtime that gives better stacks if it is started in a certain way.
type Launcher interface {
	// Environment returns the variables with which to start a command that may start the runtime.
	Environment(variables []string) []string
}

// A Target is what an instance may use of its process.
type Target struct {
	CPU arch.CPU
	PID int // 0 for a core file
	// Memory is the process as it is now, which may be later than the snapshot being walked.
	Memory io.ReaderAt
	// Sampled is the snapshot being walked, or nil between walks.
	Sampled *unwind.Snapshot
	Walks   uint64      // counts those that have begun
	Walked  Walked      // of the latest
	Warn    func(error) // repeats are dropped
	// StandsStill says that a thread does not run between its snapshot and its walk, so what its
	// frames point to is still there.
	StandsStill bool
	// Launched says that the process has the environment that each [Launcher] asked for.
	Launched bool

	// Files are the executable mappings of files that the process has made, the latest of each path.
	Files []Mapped
	// SharedCode is the latest executable mapping of anonymous memory that children of the process share.
	SharedCode Span
	// Open opens the very file that a mapping holds. It is nil unless the process is running here.
	Open func(capture.Mapping) (*os.File, error)
	// Origin is nil if the process is running here, or nothing is known of it.
	Origin *Origin
}

// Walked says whose stack a walk was of.
type Walked struct {
	Thread int // as in the snapshot
	SP     uint64
}

// HasThread reports whether a thread of a running process is still there.
func (t *Target) HasThread(tid int) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", t.PID, tid))
	return err == nil
}

// OpenInRoot opens a regular file by the path that the process has for it.
func (t *Target) OpenInRoot(path string) (*os.File, error) {
	switch {
	case t.PID != 0:
		return mapped.OpenIn(fmt.Sprintf("/proc/%d/root", t.PID), path)
	case t.Origin != nil:
		return mapped.OpenIn(t.Origin.Root, path)
	}
	return nil, os.ErrNotExist
}

// An Origin says where to find the files that a process has left behind.
type Origin struct {
	PID, UID int
	Root     string // the folder that stands for the process's "/", or empty for our own
}

// A Mapped is one executable mapping.
type Mapped struct {
	capture.Mapping
	File *elf.File // nil if it is not an ELF file
	Bias uint64
	Code *unwind.Code // what it is without a runtime
	// Generated says that it is memory that a JIT may fill: anonymous, or of a file that is no program.
	Generated bool
}
