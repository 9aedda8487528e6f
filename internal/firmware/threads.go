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
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A probe reads slowly, so a stack is copied in growing pieces until a walk has enough.
const firstCopy, maxCopy = 512, 8 << 20

// copyStack gives a snapshot the memory that its walk needs, and replaces trace with that walk.
func (im *Image) copyStack(memory io.ReaderAt, snapshot *unwind.Snapshot, trace *stack.Trace) {
	sp, ok := snapshot.Regs.Get(im.CPU.Layout().SP)
	if !ok {
		*trace = stack.Trace{End: stack.EndMemoryMissing}
		return
	}
	snapshot.Regions = []unwind.Region{{Addr: sp}}
	// Zephyr's stacks are variables.
	if variable, ok := im.symbols.variables.at(sp); ok {
		snapshot.StackTop = variable.end
	}
	if psp, ok := snapshot.Regs.Get(cortexm.PSP); ok && im.walksByIndex() && psp != sp {
		snapshot.Regions = append(snapshot.Regions, unwind.Region{Addr: psp})
	}
	for size := uint64(firstCopy); size <= maxCopy; size *= 4 {
		grew := false
		for i := range snapshot.Regions {
			grew = im.extend(memory, &snapshot.Regions[i], size) || grew
		}
		im.walker.Walk(im, snapshot, trace)
		// A guess hides what it lacked.
		mayLackMemory := trace.End == stack.EndMemoryMissing || trace.End == stack.EndNoRule && size <= 16*firstCopy
		if !grew || !mayLackMemory {
			return
		}
	}
}

// extend never reads past the variable that holds a stack: what follows may be a device's registers.
func (im *Image) extend(memory io.ReaderAt, region *unwind.Region, size uint64) bool {
	if variable, ok := im.symbols.variables.at(region.Addr); ok {
		size = min(size, variable.end-region.Addr)
	}
	have := len(region.Data)
	region.Data = slices.Grow(region.Data, int(size)-have)[:size]
	n, _ := memory.ReadAt(region.Data[have:], int64(region.Addr)+int64(have))
	region.Data = region.Data[:have+n]
	return n > 0
}

// ThreadsOf returns the threads of a coredump with their stacks, the one that failed first.
func (im *Image) ThreadsOf(dump *zephyr.Coredump) ([]capture.Stopped, error) {
	layout := im.CPU.Layout()
	if dump.Machine != im.CPU.Machine() || dump.WordSize != layout.WordSize {
		return nil, fmt.Errorf("it is from a %d-bit %v, but %s is for %s", 8*dump.WordSize, dump.Machine, im.file.Path, im.CPU.Name())
	}
	regs, err := dump.Registers(layout)
	_, hasSP := regs.Get(layout.SP)
	if err != nil {
		dump.Notes = append(dump.Notes, err.Error())
	} else if !hasSP {
		dump.Notes = append(dump.Notes, "this version of the coredump has no stack pointer; on RISC-V, keep the registers that the log shows before it")
		regs.Set(layout.SP, uint64(layout.WordSize)) // on no stack, but a caller in the link register can still be had
	}
	threads := []capture.Stopped{{TID: 1, State: "running", Signal: dump.Reason, Snapshot: unwind.Snapshot{Regs: regs}}}
	if kernel := zephyr.FindKernel(im.file, im.CPU); kernel != nil {
		dump.Memory = append(dump.Memory, unwind.Region{Addr: kernel.Addr, Data: dump.Kernel})
		threads = kernel.Threads(dump, threads[0])
	} else if len(dump.Kernel) > 0 {
		dump.Notes = append(dump.Notes, "the other threads are not shown: the ELF file was not built with CONFIG_DEBUG_THREAD_INFO")
	}
	astray := 0
	for i := range threads {
		var trace stack.Trace
		im.copyStack(dump, &threads[i].Snapshot, &trace)
		if trace.End == stack.EndBadAddress || trace.End == stack.EndNoRule {
			astray++
		}
	}
	if 2*astray > len(threads) {
		dump.Notes = append(dump.Notes, fmt.Sprintf("the stacks lead nowhere; unless they are smashed, %s is not the ELF file of the build that ran", im.file.Path))
	}
	return threads, nil
}

// Threads returns the halted target's threads with their stacks. Where the stub knows only of one
// CPU, they are Zephyr's own.
func (r *Remote) Threads() ([]capture.Stopped, error) {
	listed, err := r.Stub.Threads()
	var threads []capture.Stopped
	for _, t := range listed {
		thread := capture.Stopped{TID: t.Number(), Name: t.Name}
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
		threads = kernel.Threads(r.Stub, threads[0])
	}
	for i := range threads {
		r.copyStack(r.Stub, &threads[i].Snapshot, &stack.Trace{})
	}
	return threads, cmp.Or(r.Stub.Err(), err)
}
