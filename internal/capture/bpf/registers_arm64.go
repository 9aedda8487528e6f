//go:build linux

package bpf

import (
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// firstArgument is that of a system call.
const firstArgument = arm64.X0

func readRegisters(head *programSample, regs *unwind.Registers) {
	for reg, value := range head.Regs.X {
		regs.Set(unwind.Reg(reg), value)
	}
	regs.Set(arm64.SP, head.Regs.Sp)
	regs.PC = stack.ExactPC(head.Regs.Pc)
}
