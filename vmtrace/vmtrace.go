// Package vmtrace gives the author of a virtual machine exact stack traces of its generated code.
//
// The VM adds each piece of code with the layout of its frame, and can then walk any of its threads
// from that thread's registers: at a call into the runtime, as for an exception, or at any
// instruction, as for a profiler. It needs no ptrace and no unwind tables. The program in
// examples/jit is a whole VM that does so.
package vmtrace

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const (
	maxCodeSize  = 64 << 20
	maxStackSize = 256 << 20
)

// Code describes one function or stub.
type Code struct {
	Start uint64 // its entry
	Size  int
	Kind  stack.Kind

	// Layout holds wherever no span of Except does. Of spans that overlap, the first counts.
	Layout Layout
	Except []Span

	// Symbols names the code by offset from Start, and may give inlined calls. It may be nil.
	Symbols stack.SymbolSource
}

// A VM is the code that one virtual machine has now. It is safe for concurrent use.
type VM struct {
	cpu    arch.CPU
	memory io.ReaderAt

	mu          sync.Mutex
	codes       codemap.Map[*unwind.Code]
	trampolines map[uint64]*trampoline
	walker      *unwind.Walker // nil until it is needed, and once its cached rules are out of date
	stack       []byte
}

// New returns a VM with no code, for a 64-bit CPU. The offsets of memory are the VM's addresses, and
// it must reach the code and the stacks. On Linux, /proc/self/mem will do.
func New(machine elf.Machine, memory io.ReaderAt) (*VM, error) {
	cpu, err := cpus.For(machine, 8)
	if err != nil {
		return nil, fmt.Errorf("cannot trace this VM: %w", err)
	}
	return &VM{cpu: cpu, memory: memory, trampolines: map[uint64]*trampoline{}}, nil
}

// Add puts code in place of whatever it overlaps. It reads the instructions at once, so add the
// code after it is written, and again after it is moved or its calls are patched.
func (vm *VM) Add(code Code) error {
	text, err := vm.instructions(code)
	if err != nil {
		return fmt.Errorf("cannot add the code at %#x: %w", code.Start, err)
	}
	code.Except = slices.Clone(code.Except)
	module := &stack.Module{Path: "[jit]", Base: code.Start, Size: uint64(code.Size)}
	if code.Symbols != nil {
		module.Symbols = byOffset{code.Symbols, code.Start}
	}
	rules := &routine{Code: code, vm: vm, text: text}
	vm.mu.Lock()
	defer vm.mu.Unlock()
	vm.codes.Add(codemap.Range[*unwind.Code]{Start: code.Start, End: code.Start + module.Size, Code: unwind.NewCode(module, rules)}, 0)
	return nil
}

var errRegister = fmt.Errorf("a layout has a register numbered above %d", unwind.NumRegs-1)

func (vm *VM) instructions(code Code) (text arch.Bytes, err error) {
	if code.Size <= 0 || code.Size > maxCodeSize {
		return text, fmt.Errorf("its size, %d, is not from 1 to %d", code.Size, maxCodeSize)
	}
	for _, span := range append([]Span{{0, code.Size, code.Layout}}, code.Except...) {
		if span.From < 0 || span.From > span.To || span.To > code.Size {
			return text, fmt.Errorf("the span from %d to %d is not within its %d bytes", span.From, span.To, code.Size)
		}
		if !span.Layout.valid() {
			return text, errRegister
		}
	}
	text = arch.Bytes{Start: code.Start, Data: make([]byte, code.Size)}
	return text, vm.read(text.Data, text.Start)
}

func (vm *VM) read(data []byte, addr uint64) error {
	if addr > math.MaxInt64-uint64(len(data)) {
		return errors.New("the address is out of range")
	}
	_, err := io.ReadFull(io.NewSectionReader(vm.memory, int64(addr), int64(len(data))), data)
	return err
}

// Remove forgets the code from start up to end, and the trampolines to it. Traces that were taken
// earlier keep their names.
func (vm *VM) Remove(start, end uint64) {
	vm.mu.Lock()
	defer vm.mu.Unlock()
	vm.codes.Remove(start, end, 0)
	for target := range vm.trampolines {
		if start <= target && target < end {
			delete(vm.trampolines, target)
			vm.walker = nil
		}
	}
}

// AddTrampolines says that every frame that is in a direct call to target is a trampoline with the
// given [Frame] layout, whatever code holds the call, and even if that was never added.
func (vm *VM) AddTrampolines(target uint64, layout Layout) error {
	if layout.form != framed {
		return fmt.Errorf("cannot add the trampolines to %#x: their layout must be a Frame", target)
	}
	if !layout.valid() {
		return fmt.Errorf("cannot add the trampolines to %#x: %w", target, errRegister)
	}
	t := &trampoline{rule: layout.rule(vm.cpu.Layout(), stack.KindTrampoline)}
	t.code = unwind.NewCode(&stack.Module{Path: "[trampoline]"}, t)
	vm.mu.Lock()
	defer vm.mu.Unlock()
	vm.trampolines[target], vm.walker = t, nil
	return nil
}

// Walk returns the frames of a thread that stands still. Of its registers, it needs the pc, the stack
// pointer and those that layouts start from. Bottom is the stack pointer from just before the call
// that entered the thread's outermost frame; only a walk that arrives there is complete.
func (vm *VM) Walk(regs *Registers, bottom uint64) stack.Trace {
	vm.mu.Lock()
	defer vm.mu.Unlock()
	if vm.walker == nil {
		vm.walker = unwind.NewWalker(vm.cpu.Layout())
	}
	snapshot := unwind.Snapshot{Regs: regs.values, StackTop: bottom, Bottom: bottom}
	snapshot.Regs.PC = regs.PC
	if sp, ok := regs.values.Get(vm.cpu.Layout().SP); ok && sp < bottom && bottom <= math.MaxInt64 {
		size := int(min(bottom-sp, maxStackSize))
		vm.stack = slices.Grow(vm.stack[:0], size)[:size]
		n, _ := vm.memory.ReadAt(vm.stack, int64(sp)) // the trace's end says if too little was read
		snapshot.Regions = []unwind.Region{{Addr: sp, Data: vm.stack[:n]}}
	}
	var trace stack.Trace
	vm.walker.Walk(space{vm}, &snapshot, &trace)
	return trace
}
