// Package i386 describes 32-bit x86 with the System V calling convention.
package i386

import (
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/x86"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// The registers, in DWARF's order, which is also GDB's.
const (
	EAX unwind.Reg = iota
	ECX
	EDX
	EBX
	ESP
	EBP
	ESI
	EDI
)

// CPU implements arch.CPU.
type CPU struct{}

var (
	layout = unwind.CPU{
		WordSize:    4,
		SP:          ESP,
		FP:          EBP,
		CalleeSaved: unwind.RegSetOf(EBX, EBP, ESI, EDI),
		AtEntry:     *pushed[0],
	}
	chainGuess = arch.ChainStep(&layout, 0)
	pushed     = arch.Pushed(ESP, 4)
)

// FromWide renumbers the registers that a 64-bit kernel gives for a 32-bit thread.
func FromWide(regs *unwind.Registers) {
	wide := *regs
	*regs = unwind.Registers{PC: wide.PC}
	for reg, wideReg := range wideRegs {
		if value, ok := wide.Get(wideReg); ok {
			regs.Set(unwind.Reg(reg), uint64(uint32(value)))
		}
	}
}

// ToWide undoes FromWide.
func ToWide(regs *unwind.Registers) {
	narrow := *regs
	*regs = unwind.Registers{PC: narrow.PC}
	for reg, wideReg := range wideRegs {
		if value, ok := narrow.Get(unwind.Reg(reg)); ok {
			regs.Set(wideReg, value)
		}
	}
}

var wideRegs = [...]unwind.Reg{EAX: 0, ECX: 2, EDX: 1, EBX: 3, ESP: 7, EBP: 6, ESI: 4, EDI: 5}

// Name implements arch.CPU.
func (CPU) Name() string { return "x86" }

// Machine implements arch.CPU.
func (CPU) Machine() elf.Machine { return elf.EM_386 }

// Layout implements arch.CPU.
func (CPU) Layout() *unwind.CPU { return &layout }

// Convention implements arch.CPU. Linux aligns calls to 16 bytes, but firmware and older code do not.
func (CPU) Convention() arch.Convention {
	return arch.Convention{
		CallPushes: true, Preserved: layout.CalleeSaved,
		Scratch: unwind.RegSetOf(EAX, ECX, EDX), InterruptedSP: unwind.FromExpression(interruptedSP{}),
	}
}

// interruptedSP follows the saved pc, code segment and flags only if the interrupt came from user mode.
type interruptedSP struct{}

func (interruptedSP) Eval(frame *unwind.Cursor, cfa uint64) (uint64, bool) {
	const privilege = 3
	segment, ok := frame.Word(cfa - 8)
	if segment&privilege != 0 {
		return frame.Word(cfa)
	}
	return cfa, ok
}

// Decode implements arch.CPU.
func (CPU) Decode(code []byte, addr uint64, inst *arch.Inst) { x86.Mode32.Decode(code, addr, inst) }

// Disassemble implements arch.CPU.
func (CPU) Disassemble(code []byte, addr uint64) string { return x86.Mode32.Disassemble(code, addr) }

// ChainGuess implements arch.CPU.
func (CPU) ChainGuess() *unwind.Rule { return chainGuess }

// FollowsCall implements arch.CPU.
func (CPU) FollowsCall(text arch.Text, addr uint64) bool { return x86.FollowsCall(text, addr) }

// Idiom implements arch.CPU.
func (CPU) Idiom(text arch.Text, pc stack.PC) *unwind.Rule {
	if words, ok := x86.Mode32.PushedByStub(text, pc); ok {
		return pushed[words]
	}
	return nil
}

var (
	popSignal   = []byte{0x58}               // pop %eax
	sigreturn   = []byte{0xb8, 119, 0, 0, 0} // mov $119,%eax
	rtSigreturn = []byte{0xb8, 173, 0, 0, 0}
	syscall     = []byte{0xcd, 0x80}

	// A plain frame has the signal's number before its struct sigcontext. One with a siginfo has the
	// handler's three arguments, the siginfo, and the start of a struct ucontext.
	plainFrame, poppedFrame, infoFrame = signalFrame(4), signalFrame(0), signalFrame(12 + 128 + 20)
)

func signalFrame(sigcontextOffset int) *unwind.Rule {
	const segmentRegisters = 16
	order := []unwind.Reg{EDI, ESI, EBP, ESP, EBX, EDX, ECX, EAX, arch.Unknown, arch.Unknown, arch.SavedPC}
	return arch.SignalFrame(&layout, sigcontextOffset+segmentRegisters, order)
}

// Planted implements arch.CPU.
func (CPU) Planted(text arch.Text, addr uint64) *unwind.Rule {
	switch {
	case arch.Within(text, addr, sigreturn, syscall):
		return poppedFrame
	case arch.Within(text, addr, popSignal, sigreturn, syscall):
		return plainFrame
	case arch.Within(text, addr, rtSigreturn, syscall):
		return infoFrame
	}
	return nil
}
