package firmware

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/gdbremote"
	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A probe reads slowly, so a stack is copied in growing pieces until a walk has enough.
const firstCopy, maxCopy = 512, 8 << 20

// copyStack gives a snapshot the memory that its walk needs, and replaces trace with that walk.
// A stack in the given span ends with that.
func (im *Image) copyStack(memory io.ReaderAt, snapshot *unwind.Snapshot, trace *stack.Trace, bounds span) {
	sp, ok := snapshot.Regs.Get(im.CPU.Layout().SP)
	if !ok {
		*trace = stack.Trace{End: stack.EndMemoryMissing}
		return
	}
	snapshot.Regions = []unwind.Region{{Addr: sp}}
	snapshot.StackTop = im.topOf(sp, bounds)
	if psp, ok := snapshot.Regs.Get(cortexm.PSP); ok && im.walksByIndex() && psp != sp {
		snapshot.Regions = append(snapshot.Regions, unwind.Region{Addr: psp})
	}
	for size := uint64(firstCopy); size <= maxCopy; size *= 4 {
		grew := false
		for i := range snapshot.Regions {
			grew = extend(memory, &snapshot.Regions[i], size, im.topOf(snapshot.Regions[i].Addr, bounds)) || grew
		}
		im.walker.Walk(im, snapshot, trace)
		// A guess hides what it lacked.
		mayLackMemory := trace.End == stack.EndMemoryMissing || trace.End == stack.EndNoRule && size <= 16*firstCopy
		if !grew || !mayLackMemory {
			return
		}
	}
}

// topOf returns the end of the stack that holds an address, or 0. Zephyr's stacks are variables.
func (im *Image) topOf(addr uint64, bounds span) uint64 {
	if !bounds.contains(addr) {
		bounds, _ = im.symbols.variables.at(addr)
	}
	return bounds.end
}

// extend never reads past the top of a stack: what follows may be a device's registers.
func extend(memory io.ReaderAt, region *unwind.Region, size, top uint64) bool {
	if top != 0 {
		size = min(size, top-region.Addr)
	}
	have := len(region.Data)
	region.Data = slices.Grow(region.Data, int(size)-have)[:size]
	n, _ := memory.ReadAt(region.Data[have:], int64(region.Addr)+int64(have))
	region.Data = region.Data[:have+n]
	return n > 0
}

// ThreadAt returns the thread that has some registers, with its stack.
func (im *Image) ThreadAt(id int, regs unwind.Registers, memory io.ReaderAt) (thread Thread) {
	thread.TID = id
	thread.Snapshot.Regs = regs
	im.read(memory, &thread)
	return thread
}

// ThreadsOf returns the threads of a coredump with their stacks, the one that failed first.
func (im *Image) ThreadsOf(dump *zephyr.Coredump) ([]Thread, error) {
	layout := im.CPU.Layout()
	if dump.Machine != im.CPU.Machine() || dump.WordSize != layout.WordSize {
		return nil, failure.Of(failure.ErrWrongBinary, fmt.Errorf("it is from a %d-bit %v, but %s is for %s", 8*dump.WordSize, dump.Machine, im.file.Path, im.CPU.Name()))
	}
	regs, err := dump.Registers(layout)
	_, hasSP := regs.Get(layout.SP)
	if err != nil {
		dump.Notes = append(dump.Notes, err.Error())
	} else if !hasSP {
		dump.Notes = append(dump.Notes, "this version of the coredump has no stack pointer; on RISC-V, keep the registers that the log shows before it")
		regs.Set(layout.SP, uint64(layout.WordSize)) // on no stack, but a caller in the link register can still be had
	}
	failed := capture.Stopped{TID: 1, State: "running", Signal: dump.Reason, Snapshot: unwind.Snapshot{Regs: regs}}
	found := []zephyr.Thread{{Stopped: failed}}
	if kernel := zephyr.FindKernel(im.file, im.CPU); kernel != nil {
		dump.Memory = append(dump.Memory, unwind.Region{Addr: kernel.Addr, Data: dump.Kernel})
		found = kernel.Threads(dump, failed, dump.Running(layout))
	} else if len(dump.Kernel) > 0 {
		dump.Notes = append(dump.Notes, "the other threads are not shown: the ELF file was not built with CONFIG_DEBUG_THREAD_INFO")
	}
	threads, astray := make([]Thread, len(found)), 0
	for i := range threads {
		threads[i].Thread = found[i]
		im.read(dump, &threads[i])
		if end := threads[i].trace.End; end == stack.EndBadAddress || end == stack.EndNoRule {
			astray++
		}
	}
	threads[0].FaultPC = regs.PC.Addr()
	threads[0].Fault, threads[0].HasFaultPC = dump.Fault(regs.PC.Addr())
	if 2*astray > len(threads) {
		dump.Notes = append(dump.Notes, fmt.Sprintf("the stacks lead nowhere; unless they are smashed, %s is not the ELF file of the build that ran", im.file.Path))
	}
	return threads, nil
}

// Threads returns the halted target's threads with their stacks. Where the stub knows only of one
// CPU, they are Zephyr's own.
func (r *Remote) Threads() ([]Thread, error) {
	listed, err := r.Stub.Threads()
	var threads []Thread
	for _, t := range listed {
		thread := Thread{stub: t.ID}
		thread.TID, thread.Name = t.Number(), t.Name
		if thread.Name == "" {
			thread.Name = r.Stub.Describe(t)
		}
		thread.Snapshot.Regs, err = r.Stub.Registers(t.ID, true)
		if errors.Is(err, gdbremote.ErrNoRegisters) {
			thread.Snapshot.Regs = unwind.Registers{}
			err = nil
		}
		threads = append(threads, thread)
	}
	if kernel := zephyr.FindKernel(r.file, r.CPU); kernel != nil && len(threads) == 1 {
		threads[0].State = "running"
		found := kernel.Threads(r.Stub, threads[0].Stopped, zephyr.Running{})
		threads[0].Thread = found[0]
		for _, thread := range found[1:] {
			threads = append(threads, Thread{Thread: thread})
		}
	}
	for i := range threads {
		r.read(r.Stub, &threads[i])
		if i < len(listed) {
			r.readFault(&threads[i])
		}
	}
	return threads, cmp.Or(r.Stub.Err(), err)
}

// maxOverflow bounds how far below its limit a stack pointer is still taken to be that stack's.
const maxOverflow = 64 << 10

// read copies a thread's stack, also where that has grown past its limit.
func (im *Image) read(memory io.ReaderAt, t *Thread) {
	snapshot := &t.Snapshot
	im.copyStack(memory, snapshot, &t.trace, span{})
	sp, hasSP := snapshot.Regs.Get(im.CPU.Layout().SP)
	own := span{t.StackStart, t.StackEnd}
	if psp, hasPSP := snapshot.Regs.Get(cortexm.PSP); hasPSP && im.activeException(&snapshot.Regs) != 0 && own != (span{}) {
		sp = psp
	}
	isThreads := own != span{}
	if !isThreads {
		own = im.mainStack()
	}
	if hasSP && sp < own.start && own.start-sp <= maxOverflow && (!isThreads || !im.isKernelStack(sp)) {
		var below, across stack.Trace
		cut, whole := *snapshot, *snapshot
		im.copyStack(memory, &cut, &below, span{sp, own.start})
		im.copyStack(memory, &whole, &across, span{sp, own.end})
		// A walk that finds its root below the limit is on a stack of its own.
		// Only a kernel says which stack is a thread's. Otherwise the frames must lead into it.
		if below.End != stack.EndComplete && (isThreads || across.End == stack.EndComplete) {
			t.Snapshot, t.trace = whole, across
			t.Overflow, t.StackLimit = own.start-sp, own.start
		}
	}
	im.nameExceptions(t)
}

// mainStack returns the bounds that the linker scripts of CMSIS, Arm's newer ones and Rust's runtimes give.
func (im *Image) mainStack() span {
	for _, names := range [][2]string{{"__StackLimit", "__StackTop"}, {"__stack_limit", "__stack"}, {"_stack_end", "_stack_start"}, {"_sstack", "_estack"}} {
		one, hasOne := im.file.LookupSymbol(names[0])
		other, hasOther := im.file.LookupSymbol(names[1])
		if hasOne && hasOther {
			return span{min(one.Value, other.Value), max(one.Value, other.Value)}
		}
	}
	return span{}
}

// isKernelStack knows the stacks that a Zephyr thread is on during an interrupt or a system call.
func (im *Image) isKernelStack(sp uint64) bool {
	return slices.ContainsFunc([]string{"z_interrupt_stacks", "priv_stacks"}, func(name string) bool {
		symbol, found := im.file.CachedSymbol(name)
		return found && sp-symbol.Value <= symbol.Size
	})
}
