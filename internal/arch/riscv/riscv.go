// Package riscv describes 32-bit and 64-bit RISC-V with the standard calling convention.
package riscv

import (
	"debug/elf"
	"fmt"

	"golang.org/x/arch/riscv64/riscv64asm"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The registers x0 to x31 have their own numbers, in DWARF and in GDB.
const (
	Zero unwind.Reg = 0
	RA   unwind.Reg = 1
	SP   unwind.Reg = 2
	T0   unwind.Reg = 5
	T1   unwind.Reg = 6
	S0   unwind.Reg = 8 // the frame pointer
	S1   unwind.Reg = 9
	A0   unwind.Reg = 10
	A1   unwind.Reg = 11
	S2   unwind.Reg = 18
	S11  unwind.Reg = 27
	T6   unwind.Reg = 31
)

// CPU implements arch.CPU for one word size.
type CPU struct {
	word                    int32
	layout                  unwind.CPU
	chainGuess, signalFrame *unwind.Rule
}

// The two word sizes.
var (
	RV32 = newCPU(4)
	RV64 = newCPU(8)
)

var leaf = arch.Leaf(SP, RA, 0)

func newCPU(word int32) *CPU {
	calleeSaved := unwind.RegSetOf(append(arch.RegRange(S2, S11), S0, S1)...)
	c := &CPU{word: word, layout: unwind.CPU{WordSize: int(word), SP: SP, FP: S0, CalleeSaved: calleeSaved, AtEntry: leaf}}
	c.chainGuess = arch.ChainStep(&c.layout, c.Convention().SavedFP)
	// A siginfo, five words of a struct ucontext and its signal mask come before the registers.
	const siginfo, mask, alignment = 128, 128, 16
	offset := siginfo + (5*int(word)+mask+alignment-1)&^(alignment-1)
	c.signalFrame = arch.SignalFrame(&c.layout, offset, append([]unwind.Reg{arch.SavedPC}, arch.RegRange(RA, T6)...))
	return c
}

// Name implements arch.CPU.
func (c *CPU) Name() string { return fmt.Sprint("riscv", 8*c.word) }

// Machine implements arch.CPU.
func (*CPU) Machine() elf.Machine { return elf.EM_RISCV }

// Layout implements arch.CPU.
func (c *CPU) Layout() *unwind.CPU { return &c.layout }

// Convention implements arch.CPU. The frame pointer is the caller's stack pointer.
func (c *CPU) Convention() arch.Convention {
	return arch.Convention{Link: RA, Preserved: c.layout.CalleeSaved, SavedFP: -2 * c.word, Scratch: unwind.RegSetOf(RA, T0, T1)}
}

// ChainGuess implements arch.CPU.
func (c *CPU) ChainGuess() *unwind.Rule { return c.chainGuess }

// FollowsCall implements arch.CPU.
func (c *CPU) FollowsCall(text arch.Text, addr uint64) bool {
	return arch.CallEndsAt(c, text, addr, 2, 4)
}

// Disassemble implements arch.CPU.
func (c *CPU) Disassemble(code []byte, addr uint64) string {
	var ours arch.Inst
	// The library knows only RV64, where some compressed instructions are others.
	c.Decode(code, addr, &ours)
	if ours.Len == 4 || ours.Len == 2 && (c.word == 8 || code[1]&0x20 == 0) {
		if inst, err := riscv64asm.Decode(code); err == nil {
			return riscv64asm.GNUSyntax(inst)
		}
	}
	return arch.Describe(code, &ours, registerName)
}

func registerName(reg unwind.Reg) string {
	return [...]string{
		"zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
		"a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
	}[reg]
}
