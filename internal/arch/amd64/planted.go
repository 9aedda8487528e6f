package amd64

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var (
	// rt_sigreturn, as glibc, musl and Go spell it, and with the shorter move.
	restorers = [][]byte{
		{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, // mov $15,%rax; syscall
		{0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05},             // mov $15,%eax; syscall
	}
	paddingStarts = []byte{0x90, 0x0f, 0x66, 0xcc, 0xcd, 0xf4} // the nops, int3 in both forms, hlt
	endbr64       = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	// glibc's __start_context, where a function that makecontext started returns to.
	startContext = []byte{0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24} // mov %rbx,%rsp; mov (%rsp),%rdi

	signalFrame = newSignalFrame()
	fiberRoot   = &unwind.Rule{End: stack.EndComplete, Planted: true}
)

// Planted implements arch.CPU.
func (CPU) Planted(text arch.Text, addr uint64) *unwind.Rule {
	before, code := arch.Around(text, addr)
	if len(code) == 0 {
		return nil
	}
	for _, restorer := range restorers {
		move, syscall := restorer[:len(restorer)-2], restorer[len(restorer)-2:]
		if arch.Within(text, addr, move, syscall) {
			return signalFrame
		}
		// A thread inside rt_sigreturn has its pc past the restorer, in whatever pads it.
		if bytes.HasSuffix(before, restorer) && bytes.IndexByte(paddingStarts, code[0]) >= 0 {
			return signalFrame
		}
	}
	if bytes.HasPrefix(bytes.TrimPrefix(code, endbr64), startContext) {
		return fiberRoot
	}
	return nil
}

// newSignalFrame describes the struct ucontext that the stack pointer is at when a handler returns.
func newSignalFrame() *unwind.Rule {
	const sigcontextOffset = 40
	order := []unwind.Reg{R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, arch.SavedPC}
	return arch.SignalFrame(&layout, sigcontextOffset, order)
}
