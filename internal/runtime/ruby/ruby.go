// Package ruby puts the frames of CRuby 3.1 to 4.0 among the native ones, from outside.
// docs/ruby.md describes the limits, and versions.go has the layouts.
//
// # Frames
//
// A thread-local variable leads to the thread's record, and that to the context of the fiber that it runs. A
// context has an array of control frames, innermost first. Each points to an environment, which holds its flags
// and leads to the entry of its method.
//
// One call of the loop, rb_vm_exec, runs the frames up to one that has the flag FINISH. Nothing ties that frame
// to its call, so both are counted from the root. The same goes for a method in C that C has called, and its call
// in the dispatcher, vm_call0_body. A frame that is pushed but has no such call yet is left out.
//
// YJIT keeps the control frames as the interpreter does. All its code shares one native frame for each entry from C.
//
// # Names
//
// Code, classes and their names can all be freed or moved, and others take their very addresses. So the plan
// copies the text of each label, file and class with the sample. That takes many steps, so for most frames
// of a method that the collector counts as old it copies only the serial number, and the names are read once,
// with proof. The name of a method in C is a symbol that is never freed, and is read later.
// So is a table of lines, if its code is still alive and still has that text.
package ruby

import (
	"fmt"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Runtime is the vm.Runtime of CRuby.
type Runtime struct{}

// A build is what is true of the interpreter's file, in whichever process. Addresses are the file's own.
type build struct {
	*layout
	image vm.Span

	thread  threadLocal // ruby_native_thread
	symbols uint64      // the variable that holds the array of their names
	machine uint64      // ruby_current_vm_ptr, in 3.2

	landmarks
}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated {
		return nil, nil
	}
	version := versionOf(file.ELF)
	if version == "" {
		return nil, nil
	}
	b, err := readBuild(file, version)
	if err != nil {
		return nil, fmt.Errorf("this is Ruby %s, %w, so its stacks have only native frames", version, err)
	}
	return b, nil
}

func readBuild(file vm.File, version string) (*build, error) {
	layout, err := layoutOf(version, file.ELF.Machine)
	if err != nil {
		return nil, err
	}
	native := vm.NewNative(file)
	base, size := file.ELF.Extent()
	b := &build{layout: layout, image: vm.Span{Start: base, End: base + size}}
	b.thread, err = findThreadVariable(native)
	if err != nil {
		return nil, err
	}
	b.symbols, err = findSymbols(native)
	if err != nil {
		return nil, err
	}
	b.landmarks, err = findLandmarks(native)
	if err != nil {
		return nil, err
	}
	if layout.machineShapes != none {
		machine, _ := file.ELF.LookupSymbol("ruby_current_vm_ptr")
		b.machine = machine.Value
	}
	return b, nil
}

// An interpreter is Ruby in one process.
type interpreter struct {
	*build
	target *vm.Target
	live   vm.Memory
	bias   uint64

	*functions
	learntAt uint64 // when a sample last showed something that had to be read from the process

	walk      unwind.Local[walk]
	chain     []frame // the memory of each walk's
	generated generatedCode
	rootCode  *unwind.Code // nil until it is asked for

	nameOfThread string
	namedWalk    uint64 // the walk that gave it, as the target counts them
}

var _ interface {
	vm.Planner
	vm.Frames
	vm.Code
	vm.ThreadNamer
	vm.Follower
} = (*interpreter)(nil)

// Attach implements vm.Binary.
func (b *build) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil { // as in perf.data, which holds no frames of Ruby's either
		return nil
	}
	return &interpreter{
		build: b, target: target, live: vm.Memory{ReaderAt: target.Memory}, bias: mapped.Bias,
		functions: newFunctions(), learntAt: clock.Now(),
	}
}

// Plan implements vm.Planner.
func (i *interpreter) Plan() (steps plan.Plan, final bool) { return plan.Build(i.copyThread), true }

// ThreadName implements vm.ThreadNamer.
func (i *interpreter) ThreadName() (name string, ok bool) {
	return i.nameOfThread, i.namedWalk == i.target.Walks && i.nameOfThread != ""
}

// MaxDelay implements vm.Follower. A process that is still coming to new code may end before that is read.
func (i *interpreter) MaxDelay() time.Duration {
	if clock.Now() < i.learntAt+uint64(time.Second) {
		return 20 * time.Millisecond
	}
	return 250 * time.Millisecond
}
