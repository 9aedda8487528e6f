// Package php puts the frames of PHP 8.1, 8.2 and 8.5 among the native ones, from outside.
// docs/php.md describes the limits, and versions.go has the layouts.
//
// # Frames
//
// The globals point to a list of frames, innermost first. Internal functions have frames too. One call of the loop,
// execute_ex, runs a group of them, which ends with one that was called from C. A group is linked before its call of the
// loop starts and unlinked before that ends, and other PHP code can run in between, so counting does not pair them.
// But the loop keeps its running frame in a register, which a walk can recover for each of its calls.
//
// A generator that delegates with "yield from" is not in the list. A placeholder there leads to it.
//
// # Lines
//
// A frame holds its op only once it calls something. Until then the op is in another register. Code from the JIT
// keeps neither up to date, so the innermost frame then has no line.
//
// # Names
//
// Without opcache every function is freed with its request. So the plan copies each name and line with the sample, and
// nothing is remembered by its address.
package php

import (
	stdelf "debug/elf"
	"fmt"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Runtime is the vm.Runtime of PHP.
type Runtime struct{}

// A build is what is true of the interpreter's file, in whichever process. Addresses are the file's own.
type build struct {
	*layout
	globals            uint64 // executor_globals
	framelessFunctions uint64 // zend_flf_functions

	loop                                      loop
	collector, resumer, caller, internalCalls []vm.Span
}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated {
		return nil, nil
	}
	if _, isPHP := file.ELF.LookupSymbol("zend_execute_scripts"); !isPHP {
		return nil, nil
	}
	b, err := readBuild(file)
	if err != nil {
		return nil, fmt.Errorf("%w, so its stacks have only native frames", err)
	}
	return b, nil
}

func readBuild(file vm.File) (*build, error) {
	layout, version, err := layoutOf(file.ELF)
	if err != nil {
		return nil, err
	}
	if file.ELF.Machine != stdelf.EM_X86_64 || file.ELF.WordSize != word {
		return nil, fmt.Errorf("this PHP %s is not for x86-64", version)
	}
	globals, hasGlobals := file.ELF.LookupSymbol("executor_globals")
	if !hasGlobals {
		return nil, fmt.Errorf("this PHP %s is a thread-safe (ZTS) build", version)
	}
	native := vm.NewNative(file)
	loop, isKnown := findLoop(native)
	if !isKnown {
		return nil, fmt.Errorf("this PHP %s does not keep its frame in a register, as GCC's builds do", version)
	}
	frameless, _ := file.ELF.LookupSymbol("zend_flf_functions")
	caller := native.Named("zend_call_function")
	return &build{
		layout: layout, globals: globals.Value, framelessFunctions: frameless.Value, loop: loop,
		collector: native.Named("zend_gc_collect_cycles"), resumer: native.Named("zend_generator_resume"),
		caller: caller, internalCalls: findInternalCalls(native, caller, layout),
	}, nil
}

// An interpreter is PHP in one process.
type interpreter struct {
	*build
	target *vm.Target
	memory vm.Memory
	module *stack.Module // of its file
	bias   uint64
	// readLateAt is when a walk last needed the process itself, or else when it was attached to.
	readLateAt uint64

	*names
	frameless map[uint32]*function // by the detail of the op that calls it
	jit       jit
	chain     chain
	walk      unwind.Local[walk]
}

var _ interface {
	vm.Planner
	vm.Frames
	vm.Code
	vm.Follower
} = (*interpreter)(nil)

// Attach implements vm.Binary.
func (b *build) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil { // as in perf.data, which holds no frames of PHP's either
		return nil
	}
	return &interpreter{
		build: b, target: target, memory: vm.Memory{ReaderAt: target.Memory}, module: mapped.Code.Module(), bias: mapped.Bias,
		readLateAt: clock.Now(), names: newNames(), frameless: map[uint32]*function{},
	}
}

// Plan implements vm.Planner.
func (i *interpreter) Plan() (steps plan.Plan, final bool) { return plan.Build(i.copyChain), true }

// Hosts implements vm.Frames.
func (i *interpreter) Hosts() []vm.Hosted {
	return slices.Concat(
		vm.HostedIn(i.loop.running, i.bias, i, i.loop.saved),
		vm.HostedIn(i.internalCalls, i.bias, &internalCall{i}),
		vm.HostedIn(i.collector, i.bias, &collector{i}))
}

// MaxDelay implements vm.Follower.
func (i *interpreter) MaxDelay() time.Duration {
	if clock.Now() < i.readLateAt+uint64(2*time.Second) {
		return 20 * time.Millisecond
	}
	return time.Second
}
