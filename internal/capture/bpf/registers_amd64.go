//go:build linux

package bpf

import (
	"unsafe"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
)

func readRegisters(head *programSample, regs *unwind.Registers) {
	amd64.FromPtRegs((*[amd64.PtRegsWords]uint64)(unsafe.Pointer(&head.Regs)), regs)
}
