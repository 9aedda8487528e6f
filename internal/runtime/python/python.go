// Package python puts the frames of CPython 3.9 to 3.14 among the native ones, from outside.
// docs/python.md describes the limits, and versions.go has the layouts.
//
// # Frames
//
// Each thread has a state, which is found by its pthread_t, and that has a list of frames, innermost first.
// One call of the loop, _PyEval_EvalFrameDefault, runs a group of them:
//
//	3.9, 3.10  a group is one frame, and nothing ties it to its call, so both are counted
//	3.11       a group ends with a frame that is_entry; its call has a _PyCFrame on the C stack
//	3.12       the same, but it ends with an entry frame, which runs no function
//	3.13 on    there is no _PyCFrame, and the entry frame itself lies on the C stack
//
// A frame is linked before its first instruction has set it up. Like traceback, we leave such a frame out.
//
// # Names
//
// A code object, its name and its file's name can all be freed, and others take their very addresses. So the
// plan copies the text of both with each sample, and no name is ever taken by its address alone. Only a function's
// table of lines is read later, if its code object is still alive and still has that text. Modules, class
// bodies and evaluated code may be freed as soon as they have run, so the start of their table is copied too.
package python

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Runtime is the vm.Runtime of CPython.
type Runtime struct{}

// A build is what is true of the interpreter's file, in whichever process. Addresses are the file's own.
type build struct {
	*layout
	image   vm.Span
	runtime uint64 // _PyRuntime

	loop, collector, gilWaits []vm.Span
	delegates                 delegateTypes
	builtinTasks              *taskOffsets // nil unless _asyncio is part of the file
}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated || !has(file.ELF, "PyEval_EvalFrameEx") && !has(file.ELF, loopName) {
		return nil, nil
	}
	b, err := readBuild(file)
	if err != nil {
		return nil, fmt.Errorf("%w, so its stacks have only native frames; from 3.12, \"python -X perf\" names its functions through a perf map", err)
	}
	return b, nil
}

func readBuild(file vm.File) (*build, error) {
	layout, err := layoutOf(file.ELF)
	if err != nil {
		return nil, err
	}
	native := vm.NewNative(file)
	runtime, _ := file.ELF.LookupSymbol("_PyRuntime")
	base, size := file.ELF.Extent()
	b := &build{layout: layout, image: vm.Span{Start: base, End: base + size}, runtime: runtime.Value, loop: native.Named(loopName)}
	if len(b.loop) == 0 || b.runtime == 0 {
		return nil, fmt.Errorf("this Python 3.%d lacks the symbol %s or _PyRuntime", layout.minor, loopName)
	}
	b.collector = findCollector(native, layout.minor)
	b.delegates = findDelegateTypes(file.ELF)
	b.builtinTasks = readTaskOffsets(file.ELF)
	b.gilWaits = findGILWaits(native)
	return b, nil
}

// An interpreter is CPython in one process.
type interpreter struct {
	*build
	objects
	target     *vm.Target
	bias       uint64
	attachedAt uint64

	planner
	*functions
	chains    [mostStates]chain
	walk      unwind.Local[walk]
	outermost outermost

	filesSeen      int // of the target's
	loadedGreenlet bool
	tasks          *taskOffsets // nil until a version that records awaiters has loaded _asyncio
}

var _ interface {
	vm.Planner
	vm.Frames
	vm.ThreadNamer
	vm.TaskWalker
	vm.Locks
	vm.Follower
} = (*interpreter)(nil)

// Attach implements vm.Binary.
func (b *build) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil { // as in perf.data, which holds no frames of Python's either
		return nil
	}
	return &interpreter{
		build: b, objects: objects{fields: b.layout, Memory: vm.Memory{ReaderAt: target.Memory}},
		target: target, bias: mapped.Bias, attachedAt: clock.Now(), functions: newFunctions(), tasks: b.builtinTasks,
	}
}

// Hosts implements vm.Frames.
func (i *interpreter) Hosts() []vm.Hosted {
	return slices.Concat(
		vm.HostedIn(i.loop, i.bias, i),
		vm.HostedIn(i.collector, i.bias, &activity{interpreter: i, name: marks.Collector, kind: stack.KindVMNative}),
		vm.HostedIn(i.gilWaits, i.bias, &activity{interpreter: i, name: "(waiting for the GIL)", kind: stack.KindNative}))
}

// MaxDelay implements vm.Follower. Most processes that end before their lines are read are young.
func (i *interpreter) MaxDelay() time.Duration {
	if clock.Now() < i.attachedAt+uint64(time.Second) {
		return 20 * time.Millisecond
	}
	return time.Second
}

// noteFiles looks only at those that are new.
func (i *interpreter) noteFiles() {
	for _, file := range i.target.Files[min(i.filesSeen, len(i.target.Files)):] {
		name := path.Base(file.Path)
		i.loadedGreenlet = i.loadedGreenlet || strings.HasPrefix(name, "_greenlet.")
		if strings.HasPrefix(name, "_asyncio.") && file.File != nil && i.tasks == nil && i.minor >= firstToRecordAwaiters {
			_ = mapped.Guard(func() { i.tasks = readTaskOffsets(file.File) }) // without them, no awaiter is shown
			i.steps = nil
		}
	}
	i.filesSeen = len(i.target.Files)
}
