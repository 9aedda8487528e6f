package ptrace

import (
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
)

// generalSize is how much of the kernel's struct pt_regs has the layout of the general register set.
var generalSize = map[string]int32{"amd64": 21 * 8, "arm64": 34 * 8}[runtime.GOARCH]

// A Peeker reads the registers that a sleeping thread left in the kernel, without waking it. That
// takes Linux 6.1 and the right to use eBPF.
type Peeker struct {
	load    sync.Once
	program *ebpf.Program // nil if it cannot be used here
}

// Read fills in a thread's general registers and its thread pointer, and reports whether it could.
func (p *Peeker) Read(m *machine.Machine, thread *capture.Stopped) bool {
	if m.WordSize() != 8 {
		return false
	}
	p.load.Do(func() { p.program = loadPeeker() })
	if p.program == nil {
		return false
	}
	general, err := iterate(p.program, taskChoice{thread: uint32(thread.TID)})
	if err != nil || len(general) != int(generalSize)+8 || !m.Decode(general[:generalSize], nil, thread) {
		return false
	}
	thread.ThreadPointer = binary.NativeEndian.Uint64(general[generalSize:])
	return true
}

// Close frees its eBPF program.
func (p *Peeker) Close() {
	if p.program != nil {
		_ = p.program.Close() // it holds nothing
	}
}

// loadPeeker returns an iterator that writes each task's registers and then its thread pointer, or nil.
func loadPeeker() *ebpf.Program {
	const metaField, taskField = 0, 8 // of struct bpf_iter__task; the output is first in the former
	threadPointer, ok := threadPointerOffset()
	if !ok {
		return nil
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "truestack_peek", Type: ebpf.Tracing, AttachType: ebpf.AttachTraceIter, AttachTo: "task", License: "Dual MIT/GPL",
		Instructions: asm.Instructions{
			asm.LoadMem(asm.R6, asm.R1, metaField, asm.DWord),
			asm.LoadMem(asm.R1, asm.R1, taskField, asm.DWord),
			asm.JEq.Imm(asm.R1, 0, "end"),
			asm.LoadMem(asm.R2, asm.R1, int16(threadPointer), asm.DWord),
			asm.StoreMem(asm.RFP, -8, asm.R2, asm.DWord),
			asm.FnTaskPtRegs.Call(),

			asm.Mov.Reg(asm.R7, asm.RFP),
			asm.Add.Imm(asm.R7, -generalSize-8),
			asm.Mov.Reg(asm.R1, asm.R7),
			asm.Mov.Imm(asm.R2, generalSize),
			asm.Mov.Reg(asm.R3, asm.R0),
			asm.FnProbeReadKernel.Call(),
			asm.JNE.Imm(asm.R0, 0, "end"),

			asm.LoadMem(asm.R1, asm.R6, 0, asm.DWord),
			asm.Mov.Reg(asm.R2, asm.R7),
			asm.Mov.Imm(asm.R3, generalSize+8),
			asm.FnSeqWrite.Call(),

			asm.Mov.Imm(asm.R0, 0).WithSymbol("end"),
			asm.Return(),
		},
	})
	if err != nil {
		return nil
	}
	// Older kernels ignore the choice of a thread, and would show every task. They refuse that of a process.
	if _, err := iterate(program, taskChoice{process: uint32(os.Getpid())}); err != nil {
		_ = program.Close() // it holds nothing
		return nil
	}
	return program
}

// A taskChoice is the kernel's union bpf_iter_link_info. One of its IDs is set.
type taskChoice struct {
	thread, process uint32
	_               [2]uint32
}

// iterate returns what an iterator writes. The eBPF library cannot choose tasks.
func iterate(program *ebpf.Program, choice taskChoice) ([]byte, error) {
	linkAttr := struct {
		program, _, attachType, _ uint32
		choice                    *taskChoice
		choiceSize, _             uint32
	}{program: uint32(program.FD()), attachType: unix.BPF_TRACE_ITER, choice: &choice, choiceSize: uint32(unsafe.Sizeof(choice))}
	link, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(&linkAttr)), unsafe.Sizeof(linkAttr))
	if errno != 0 {
		return nil, errno
	}
	defer unix.Close(int(link))
	outputAttr := struct{ link, _ uint32 }{link: uint32(link)}
	descriptor, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_ITER_CREATE, uintptr(unsafe.Pointer(&outputAttr)), unsafe.Sizeof(outputAttr))
	if errno != 0 {
		return nil, errno
	}
	output := os.NewFile(descriptor, "task iterator")
	defer output.Close()
	return io.ReadAll(output)
}
