// Package amd64 describes x86-64 with the System V calling convention.
package amd64

import (
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/x86"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// The registers, in DWARF's order.
const (
	RAX unwind.Reg = iota
	RDX
	RCX
	RBX
	RSI
	RDI
	RBP
	RSP
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// CPU implements arch.CPU.
type CPU struct{}

var layout = unwind.CPU{
	WordSize:    8,
	SP:          RSP,
	FP:          RBP,
	CalleeSaved: unwind.RegSetOf(RBX, RBP, R12, R13, R14, R15),
	AtEntry:     *pushed[0],
}

var chainGuess = arch.ChainStep(&layout, 0)

// Name implements arch.CPU.
func (CPU) Name() string { return "x86-64" }

// FollowsCall implements arch.CPU.
func (CPU) FollowsCall(text arch.Text, addr uint64) bool { return x86.FollowsCall(text, addr) }

// Machine implements arch.CPU.
func (CPU) Machine() elf.Machine { return elf.EM_X86_64 }

// Layout implements arch.CPU.
func (CPU) Layout() *unwind.CPU { return &layout }

// Convention implements arch.CPU.
func (CPU) Convention() arch.Convention {
	return arch.Convention{
		CallPushes: true, Preserved: layout.CalleeSaved, CallAlignment: 16, ExactTables: true,
		Scratch: unwind.RegSetOf(RAX, RDX, RCX, RSI, RDI, R10, R11), InterruptedSP: unwind.FromCFA(0).Load(),
	}
}

// Decode implements arch.CPU.
func (CPU) Decode(code []byte, addr uint64, inst *arch.Inst) { x86.Mode64.Decode(code, addr, inst) }

// Disassemble implements arch.CPU.
func (CPU) Disassemble(code []byte, addr uint64) string { return x86.Mode64.Disassemble(code, addr) }

// ChainGuess implements arch.CPU.
func (CPU) ChainGuess() *unwind.Rule { return chainGuess }

// ptRegsOrder is the start of the kernel's struct pt_regs and of struct user_regs_struct.
var ptRegsOrder = [...]unwind.Reg{R15, R14, R13, R12, RBP, RBX, R11, R10, R9, R8, RAX, RCX, RDX, RSI, RDI}

// PtRegsWords is the length of the kernel's struct pt_regs.
const PtRegsWords = 21

// FromPtRegs reads the kernel's struct pt_regs, which is also how ptrace and core files begin theirs.
func FromPtRegs(words *[PtRegsWords]uint64, regs *unwind.Registers) {
	const ip, sp = 16, 19
	for i, reg := range ptRegsOrder {
		regs.Set(reg, words[i])
	}
	regs.Set(RSP, words[sp])
	regs.PC = stack.ExactPC(words[ip])
}
