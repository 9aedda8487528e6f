package zephyr

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"fmt"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Indexes of _kernel_thread_info_offsets.
const (
	atCurrent         = 1
	atThreads         = 2
	atNext            = 4
	atState           = 5
	atSavedSP         = 8
	atName            = 9
	atArch            = 10
	atExceptionReturn = 13
	atCPUStride       = 15
	atCPUCount        = 16

	unimplemented = 0xffffffff
	maxThreads    = 4096
	maxCPUs       = 256
)

// A Kernel knows where an image keeps its threads.
type Kernel struct {
	Addr    uint64 // of the variable _kernel
	file    *elf.File
	cpu     arch.CPU
	offsets []uint64
}

// FindKernel returns nil unless the image was built with CONFIG_DEBUG_THREAD_INFO.
func FindKernel(file *elf.File, cpu arch.CPU) *Kernel {
	kernel, hasKernel := file.LookupSymbol("_kernel")
	table, hasTable := file.LookupSymbol("_kernel_thread_info_offsets")
	if !hasTable {
		table, hasTable = file.LookupSymbol("_kernel_openocd_offsets")
	}
	k := &Kernel{Addr: kernel.Value, file: file, cpu: cpu}
	data := file.BytesAt(table.Value)
	for r := wire.NewReader(data[:min(uint64(len(data)), table.Size, 256)]); r.Len() >= file.WordSize; {
		k.offsets = append(k.offsets, r.Uint(file.WordSize))
	}
	if !hasKernel || !hasTable || len(k.offsets) <= atName {
		return nil
	}
	return k
}

// field reads part of a structure, or gives nil.
func (k *Kernel) field(memory io.ReaderAt, addr uint64, index, size int) []byte {
	if index >= len(k.offsets) || k.offsets[index] == unimplemented {
		return nil
	}
	return read(memory, addr+k.offsets[index], size)
}

func read(memory io.ReaderAt, addr uint64, size int) []byte {
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(addr))
	return data[:n]
}

func (k *Kernel) pointer(memory io.ReaderAt, addr uint64, index int) uint64 {
	r := wire.NewReader(k.field(memory, addr, index, k.file.WordSize))
	return r.Uint(k.file.WordSize)
}

// A Thread is one of the kernel's.
type Thread struct {
	capture.Stopped
	StackStart, StackEnd uint64 // both 0 if the kernel does not keep them
}

// Running is what a source knows of the threads that are on CPUs, by the addresses of their records.
type Running struct {
	Failed uint64                      // or 0
	Others map[uint64]unwind.Registers // on the other CPUs
}

// Threads returns the thread that has the given registers, named, and then all the others that the memory
// holds. It numbers them in the kernel's order, and gives them registers but no stacks.
func (k *Kernel) Threads(memory io.ReaderAt, given capture.Stopped, running Running) []Thread {
	const longestName = 32
	current := k.currentThreads(memory)
	own := k.whoseAre(memory, &given.Snapshot.Regs, current, running)
	threads := []Thread{{Stopped: given}}
	threads[0].TID = 0
	threads[0].StackStart, threads[0].StackEnd = k.stackOf(memory, own)
	seen := map[uint64]bool{0: true}
	for addr := k.pointer(memory, k.Addr, atThreads); !seen[addr] && len(seen) <= maxThreads; addr = k.pointer(memory, addr, atNext) {
		name, _, _ := bytes.Cut(k.field(memory, addr, atName, longestName), []byte{0})
		thread := Thread{Stopped: capture.Stopped{TID: len(seen), Name: cmp.Or(string(name), fmt.Sprintf("%#x", addr))}}
		thread.StackStart, thread.StackEnd = k.stackOf(memory, addr)
		seen[addr] = true
		regs, isFrozen := running.Others[addr]
		switch {
		case addr == own:
			threads[0].TID, threads[0].Name = thread.TID, thread.Name
			continue
		case isFrozen || slices.Contains(current, addr): // what it has saved is from the last time that it waited
			thread.State, thread.Snapshot.Regs = "running", regs
		default:
			thread.State, thread.Snapshot.Regs = stateName(k.field(memory, addr, atState, 1)), k.savedRegisters(memory, addr)
		}
		threads = append(threads, thread)
	}
	return threads
}

// currentThreads returns that of each CPU.
func (k *Kernel) currentThreads(memory io.ReaderAt) (current []uint64) {
	stride, count := uint64(0), uint64(1)
	if len(k.offsets) > atCPUCount && k.offsets[atCPUCount] <= maxCPUs {
		stride, count = k.offsets[atCPUStride], k.offsets[atCPUCount]
	}
	for cpu := range max(count, 1) {
		current = append(current, k.pointer(memory, k.Addr+cpu*stride, atCurrent))
	}
	return current
}

// whoseAre returns the current thread that some registers belong to, or 0 if nothing tells.
func (k *Kernel) whoseAre(memory io.ReaderAt, regs *unwind.Registers, current []uint64, running Running) uint64 {
	if running.Failed != 0 || len(current) == 1 {
		return cmp.Or(running.Failed, current[0])
	}
	sp, _ := regs.Get(k.cpu.Layout().SP)
	for _, thread := range current {
		if start, end := k.stackOf(memory, thread); start <= sp && sp < end {
			return thread
		}
	}
	return 0
}

// stackOf needs CONFIG_THREAD_STACK_INFO. The offset is not in the table for debuggers, but is a symbol.
func (k *Kernel) stackOf(memory io.ReaderAt, thread uint64) (start, end uint64) {
	offset, found := k.file.CachedSymbol("___thread_t_stack_info_OFFSET")
	if !found || thread == 0 {
		return 0, 0
	}
	r := wire.NewReader(read(memory, thread+offset.Value, 2*k.file.WordSize))
	start, size := r.Uint(k.file.WordSize), r.Uint(k.file.WordSize)
	if r.Failed() || start == 0 || start+size <= start {
		return 0, 0
	}
	return start, start + size
}

func stateName(state []byte) string {
	for bit, name := range [...]string{1: "pending", 2: "asleep or not started", 3: "dead", 4: "suspended", 7: "ready"} {
		if len(state) > 0 && state[0]>>bit&1 != 0 && name != "" {
			return name
		}
	}
	return ""
}

// savedRegisters returns none if they cannot be read.
func (k *Kernel) savedRegisters(memory io.ReaderAt, thread uint64) (regs unwind.Registers) {
	if k.cpu.Machine() == stdelf.EM_ARM && k.has("USE_SWITCH") {
		return k.switchFrame(memory, thread)
	}
	layout := k.cpu.Layout()
	whole := k.offsets[atSavedSP] != unimplemented
	loadAt := func(addr uint64, o order) {
		data := read(memory, addr, len(o)*layout.WordSize)
		whole = whole && len(data) == len(o)*layout.WordSize
		load(&regs, layout, data, o)
	}
	saved := func(o order) {
		loadAt(thread+k.offsets[atSavedSP]-uint64(slices.Index(o, layout.SP)*layout.WordSize), o)
	}
	pop := func(o order, size func() uint64) {
		sp, _ := regs.Get(layout.SP)
		loadAt(sp, o)
		regs.Set(layout.SP, sp+size())
	}
	switch k.cpu.Machine() {
	case stdelf.EM_386:
		saved(order{i386.ESP})
		pop(order{skip, i386.EBP, i386.EBX, i386.ESI, i386.EDI, pc}, func() uint64 { return 6 * 4 })
	case stdelf.EM_X86_64:
		saved(slices.Concat(order{amd64.RSP, amd64.RBX, amd64.RBP}, arch.RegRange(amd64.R12, amd64.R15), order{pc}))
	case stdelf.EM_AARCH64:
		saved(append(arch.RegRange(19, arm64.FP), skip, arm64.SP, pc))
	case stdelf.EM_RISCV:
		saved(append(order{riscv.SP, pc, riscv.S0, riscv.S1}, arch.RegRange(riscv.S2, riscv.S11)...))
	case stdelf.EM_ARM:
		saved(append(arch.RegRange(cortexm.R4, cortexm.R11), cortexm.SP))
		pop(cortexMFrame, func() uint64 {
			xpsr, _ := regs.Get(cortexm.XPSR)
			if low := k.field(memory, thread+k.offsets[min(atArch, len(k.offsets)-1)], atExceptionReturn, 1); len(low) == 1 {
				return cortexm.ExceptionReturn(low[0]).FrameSize(xpsr)
			}
			return plainReturn.FrameSize(xpsr)
		})
	}
	if !whole {
		return unwind.Registers{}
	}
	// A thread that an interrupt switched out, or that has not started, made no call.
	if k.cpu.Machine() != stdelf.EM_ARM && k.cpu.FollowsCall(k.file, regs.PC.Addr()) {
		regs.PC = stack.ReturnAddress(regs.PC.Addr())
	}
	return regs
}
