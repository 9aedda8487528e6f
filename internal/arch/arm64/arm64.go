// Package arm64 describes 64-bit Arm with its standard calling convention.
package arm64

import (
	"debug/elf"
	"fmt"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The registers x0 to x30 have their own numbers, in DWARF and in GDB.
const (
	X0 unwind.Reg = 0
	FP unwind.Reg = 29
	LR unwind.Reg = 30
	SP unwind.Reg = 31
)

const instLen = 4

// CPU implements arch.CPU.
type CPU struct {
	// AddressBits is the width of a virtual address; a signature may lie above it. 0 means 48.
	AddressBits uint8
}

var (
	calleeSaved = unwind.RegSetOf(arch.RegRange(19, FP)...)
	leaf        = arch.Leaf(SP, LR, 0)
	chainGuess  = newChainGuess()
	// layouts is indexed by the width of an address.
	layouts = func() (all [65]unwind.CPU) {
		for bits := range all {
			all[bits] = unwind.CPU{WordSize: 8, SP: SP, FP: FP, CalleeSaved: calleeSaved, NonAddressBits: ^uint64(0) << bits, AtEntry: leaf}
		}
		all[0] = all[48]
		return all
	}()
)

// newChainGuess gets the stack pointer wrong for GCC, which puts the record at the bottom of a
// frame. Nothing in the chain says how large a frame is.
func newChainGuess() *unwind.Rule { return arch.ChainStep(&layouts[0], 0) }

// Name implements arch.CPU.
func (CPU) Name() string { return "arm64" }

// Machine implements arch.CPU.
func (CPU) Machine() elf.Machine { return elf.EM_AARCH64 }

// Layout implements arch.CPU.
func (c CPU) Layout() *unwind.CPU { return &layouts[min(int(c.AddressBits), len(layouts)-1)] }

// Convention implements arch.CPU.
func (CPU) Convention() arch.Convention {
	// Loops that probe a large frame keep its end in x12 (GCC) or x9 (Clang).
	return arch.Convention{Link: LR, Preserved: calleeSaved, Scratch: unwind.RegSetOf(LR, 9, 12)}
}

// ChainGuess implements arch.CPU.
func (CPU) ChainGuess() *unwind.Rule { return chainGuess }

// FollowsCall implements arch.CPU.
func (c CPU) FollowsCall(text arch.Text, addr uint64) bool {
	return arch.CallEndsAt(c, text, addr, instLen)
}

// Disassemble implements arch.CPU.
func (CPU) Disassemble(code []byte, _ uint64) string {
	if inst, err := arm64asm.Decode(code); err == nil {
		return arm64asm.GNUSyntax(inst)
	}
	return fmt.Sprintf("bytes % x", code[:min(instLen, len(code))])
}
