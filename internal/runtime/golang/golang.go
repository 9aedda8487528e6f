// Package golang unwinds Go code, from Go 1.18 to 1.26 on x86-64 and arm64. On other CPUs a walk
// ends where the runtime changes stacks.
//
// # Frames
//
// The pclntab gives the frame size at every instruction, so ordinary frames need nothing else. Go
// has no callee-saved registers. The frame above asyncPreempt, sigpanic or debugCallV2 was
// interrupted, since the runtime injects those calls from a signal handler.
//
// # Stacks
//
// A thread (the runtime's m) has up to three stacks in use: its goroutine's (m.curg), the system
// stack (m.g0), and a signal stack. A few assembly functions move between the first two, and the
// pclntab marks them only as writing the stack pointer:
//
//	systemstack   the caller is on the goroutine's stack, at curg.sched.sp
//	morestack     the same, at curg.sched.pc; a root once the thread has let the goroutine go
//	mcall         a root: the scheduler runs on its own behalf
//	asmcgocall    Go calls C; the frame holds the goroutine and the depth of its stack, which may move
//	cgocallback   C calls Go; the caller is on the system stack, at g0.sched.sp or an older copy of it
//
// Others, such as those that call the vdso, keep the old stack pointer in a register, where
// instruction analysis finds it.
//
// # Limits
//
// Crossing between stacks needs the m, its g0 and curg, and the other stack, all from the instant
// of the sample: plan.go asks for them. A capture that holds one stack ends there with memory-missing. The few
// instructions of gogo that belong to neither goroutine have no rule.
package golang

import (
	stdelf "debug/elf"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Runtime is the vm.Runtime of Go.
type Runtime struct{}

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "Go" }

// A program is the Go code in one file. It implements vm.Compiled.
type program struct {
	table      *pclntab.Table
	analysis   func() *flow.Analyzer // for assembly functions
	file       *elf.File
	cpu        *unwind.CPU
	bySize     map[int32]*unwind.Rule
	dialect    dialect // nil on other CPUs
	curgOffset func() uint64
	setsLabels func() bool
	constants  vm.Span
	hasLink    bool // a call leaves the return address in a register
	link       unwind.Reg
	walk       unwind.Local[walkState]
}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated {
		return nil, nil
	}
	table, err := pclntab.New(file.ELF)
	if errors.Is(err, pclntab.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot unwind the Go code in %s: %w", file.ELF.Path, err)
	}
	convention := file.CPU.Convention()
	b := &program{
		table: table, file: file.ELF, cpu: file.CPU.Layout(), bySize: map[int32]*unwind.Rule{},
		hasLink: !convention.CallPushes, link: convention.Link,
	}
	convention.CallAlignment = 0
	b.analysis = sync.OnceValue(func() *flow.Analyzer {
		return flow.New(file.CPU, file.ELF, flow.Module{Convention: &convention, PreferSP: true})
	})
	b.setsLabels = sync.OnceValue(func() bool {
		_, isLinked := table.FuncNamed("runtime/pprof.runtime_setProfLabel")
		return isLinked
	})
	if rodata := file.ELF.Section(".rodata"); rodata != nil {
		b.constants = vm.Span{Start: rodata.Addr, End: rodata.Addr + rodata.Size}
	}
	b.dialect = dialectOf(file.ELF.Machine, b)
	if b.dialect != nil {
		b.curgOffset = sync.OnceValue(b.dialect.findCurgOffset)
	}
	return b, nil
}

// FunctionStart implements vm.Compiled.
func (b *program) FunctionStart(addr uint64) (uint64, bool) {
	f, ok := b.table.FuncAt(addr)
	return f.Entry, ok
}

// FunctionNamed implements vm.Compiled.
func (b *program) FunctionNamed(name string) (uint64, bool) {
	f, ok := b.table.FuncNamed(name)
	return f.Entry, ok
}

var (
	root = &unwind.Rule{Kind: stack.KindGo, End: stack.EndComplete}
	// Every goroutine starts with a return address just inside goexit.
	goroutineRoot = &unwind.Rule{Kind: stack.KindGo, End: stack.EndComplete, Planted: true}
	noRule        = &unwind.Rule{Kind: stack.KindGo, End: stack.EndNoRule}
)

// Rule implements vm.Compiled.
func (b *program) Rule(pc stack.PC) *unwind.Rule {
	f, ok := b.table.FuncAt(pc.Lookup())
	if !ok {
		return b.inCrosscall(pc)
	}
	size, ok := f.SPDelta(pc.Lookup())
	if !ok {
		return nil
	}
	plain := b.plainRule(size)
	switch name := f.Name(); {
	case name == "runtime.goexit":
		return goroutineRoot
	case name == "runtime.sigtramp": // a root to the runtime, but the kernel's signal frame is above it
		return plain
	// These are roots to the runtime too, but clone or C has called them.
	case name == "runtime.mstart" && b.file.Machine == stdelf.EM_X86_64:
		return plain
	case name == "runtime.rt0_go" && b.file.Machine == stdelf.EM_X86_64 && b.startsInC():
		return b.plainRule(size + amd64Code{b}.alignedFrameAt(&f, pc.Addr()))
	case f.Flags&pclntab.FlagTopFrame != 0 || f.Entry == b.file.Entry || name == "_rt0_amd64":
		return root
	case name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.sigpanic0" || name == "runtime.debugCallV2":
		injected := *plain
		injected.Via, injected.Interrupted = stack.ViaRuntime, true
		if b.hasLink {
			// The signal handler has pushed the link register, and kept the stack aligned.
			slot := int64(b.cpu.WordSize)
			if b.file.Machine == stdelf.EM_AARCH64 {
				slot = 16
			}
			injected.Saved = []unwind.Saved{{Reg: b.link, Recipe: unwind.FromCFA(0).Load()}, {Reg: b.cpu.SP, Recipe: unwind.FromCFA(slot)}}
		}
		return &injected
	case name == "runtime.execute" && size > 0:
		return stepped(stack.ViaTable, executeFrame{b, plain})
	case name == "crosscall2" || strings.HasPrefix(name, "_rt0_") && strings.HasSuffix(name, "_lib"): // called from C, whose registers they save
		// Its callees keep no frame pointer for it, so only the saved registers come from analysis.
		saving := *b.analyzed(&f, pc, plain)
		saving.CFA, saving.Via = plain.CFA, plain.Via
		return &saving
	case f.Flags&pclntab.FlagSPWrite != 0 && b.dialect == nil:
		return noRule
	case f.Flags&pclntab.FlagSPWrite != 0:
		return b.switchRule(&f, name, pc, size)
	default:
		return plain
	}
}

// startsInC is true of a library, and of a program that the system's linker has linked.
func (b *program) startsInC() bool {
	entry, ok := b.table.FuncAt(b.file.Entry)
	return !ok || !strings.HasPrefix(entry.Name(), "_rt0_")
}

// plainRule is the rule for a frame of the given size, which leaves out a return address that a call pushed.
func (b *program) plainRule(size int32) *unwind.Rule {
	rule := b.bySize[size]
	if rule == nil {
		word := int64(b.cpu.WordSize)
		rule = &unwind.Rule{
			Kind: stack.KindGo, Via: stack.ViaTable, Lost: b.cpu.CalleeSaved, LinksFrames: true,
			CFA: unwind.FromRegister(b.cpu.SP, int64(size)+word), Return: unwind.FromCFA(-word).Load(),
		}
		if b.hasLink { // a frame starts with its return address
			rule.CFA, rule.Return = unwind.FromRegister(b.cpu.SP, int64(size)), unwind.FromCFA(-int64(size)).Load()
			if size == 0 {
				rule.Return = unwind.FromRegister(b.link, 0)
			}
		}
		b.bySize[size] = rule
	}
	return rule
}

func (b *program) analyzed(f *pclntab.Func, pc stack.PC, otherwise *unwind.Rule) *unwind.Rule {
	found := b.analysis().InFunction(f.Entry, f.End, pc)
	if found == nil {
		return otherwise
	}
	rule := *found
	rule.LinksFrames = true
	rule.Kind, rule.SwitchesStack = stack.KindGo, f.Flags&pclntab.FlagSPWrite != 0
	return &rule
}

func stepped(via stack.Via, stepper unwind.Stepper) *unwind.Rule {
	return &unwind.Rule{Kind: stack.KindGo, Via: via, Stepper: stepper, SwitchesStack: via == stack.ViaRuntime}
}
