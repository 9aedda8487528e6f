//go:build linux

package bpf

import (
	"unsafe"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// firstArgument is that of a system call.
const firstArgument = amd64.RDI

func readRegisters(head *programSample, regs *unwind.Registers) {
	amd64.FromPtRegs((*[amd64.PtRegsWords]uint64)(unsafe.Pointer(&head.Regs)), regs)
}
