// Package cortexm describes Arm's M profile, which runs only Thumb code, from ARMv6-M to ARMv8-M.
package cortexm

import (
	"debug/elf"
	"fmt"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The registers r0 to r14 have their own numbers, in DWARF and in GDB.
const (
	R0  unwind.Reg = 0
	R4  unwind.Reg = 4
	R7  unwind.Reg = 7 // the frame pointer
	R11 unwind.Reg = 11
	R12 unwind.Reg = 12
	SP  unwind.Reg = 13 // whichever stack pointer is in use
	LR  unwind.Reg = 14
	pc  unwind.Reg = 15

	// XPSR is the status register. It tells whether the instructions of an IT block are being run.
	XPSR unwind.Reg = 16
	// PSP is the process stack pointer. A walk needs it to go from a handler, which runs on the main
	// stack, to a thread that has its own.
	PSP unwind.Reg = 17
)

// CPU implements arch.CPU.
type CPU struct{}

var (
	layout = unwind.CPU{
		WordSize:       4,
		SP:             SP,
		FP:             R7,
		CalleeSaved:    unwind.RegSetOf(append(arch.RegRange(R4, R11), PSP)...),
		NonAddressBits: 1,
		AtEntry:        arch.Leaf(SP, LR, 0),
		Builtin:        exceptionReturns,
	}
	chainGuess = newChainGuess()
)

// newChainGuess follows Clang's chain. GCC's r7 points to the bottom of a frame, and forms none.
func newChainGuess() *unwind.Rule {
	rule := arch.ChainStep(&layout, 0)
	rule.Lost &^= 1 << PSP
	return rule
}

// Name implements arch.CPU.
func (CPU) Name() string { return "cortex-m" }

// Machine implements arch.CPU.
func (CPU) Machine() elf.Machine { return elf.EM_ARM }

// Layout implements arch.CPU.
func (CPU) Layout() *unwind.CPU { return &layout }

// Convention implements arch.CPU.
func (CPU) Convention() arch.Convention {
	return arch.Convention{Link: LR, Preserved: layout.CalleeSaved, Scratch: unwind.RegSetOf(LR)}
}

// ChainGuess implements arch.CPU.
func (CPU) ChainGuess() *unwind.Rule { return chainGuess }

// FollowsCall implements arch.CPU.
func (c CPU) FollowsCall(text arch.Text, addr uint64) bool {
	return arch.CallEndsAt(c, text, addr, 2, 4)
}

// Planted implements arch.CPU. Exceptions return to addresses outside all code; see the layout's Builtin.
func (CPU) Planted(arch.Text, uint64) *unwind.Rule { return nil }

// Disassemble implements arch.CPU.
func (c CPU) Disassemble(code []byte, addr uint64) string {
	var inst arch.Inst
	c.Decode(code, addr, &inst)
	return arch.Describe(code, &inst, registerName)
}

func registerName(reg unwind.Reg) string {
	if SP <= reg && reg <= PSP {
		return [...]string{"sp", "lr", "pc", "xpsr", "psp"}[reg-SP]
	}
	return fmt.Sprint("r", reg)
}
