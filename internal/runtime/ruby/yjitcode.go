package ruby

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
)

// On entry YJIT saves these, and then keeps the value stack, the context and the control frame in them.
const (
	yjitValues, yjitContext, yjitFrame = x86asm.RBX, x86asm.R12, x86asm.R13
	yjitSaves                          = 3
)

// wordsAboveSP takes YJIT's code from a pc on, and returns how far up the stack its return address is.
// Besides what it saves on entry, it pushes only around a call, and pops that before it branches.
func wordsAboveSP(code []byte) int {
	popped, mostPopped, unsaved := 0, 0, 0
	for _, inst := range amd64.Disassemble(code, 0) {
		switch reg := inst.Args[0]; {
		case inst.Op == x86asm.RET:
			return popped
		case inst.Op == x86asm.PUSH && (reg == yjitValues || reg == yjitContext || reg == yjitFrame):
			unsaved++
		case inst.Op == x86asm.PUSH || inst.Op == x86asm.PUSHFQ:
			popped--
		case inst.Op == x86asm.POP || inst.Op == x86asm.POPFQ:
			popped++
			mostPopped = max(mostPopped, popped)
		case isJump(inst):
			return yjitSaves + mostPopped - unsaved
		}
	}
	return yjitSaves + mostPopped - unsaved
}

func isJump(inst *x86asm.Inst) bool {
	_, isRelative := inst.Args[0].(x86asm.Rel)
	return inst.Op == x86asm.JMP || isRelative && inst.Op != x86asm.CALL
}

// isFillingFrame takes the code of 3.1's YJIT from a pc on, and reports whether the innermost control frame
// still lacks what we read of it. The last of that is its code, or for a method in C its environment.
func isFillingFrame(code []byte) bool {
	for _, inst := range amd64.Disassemble(code, 0) {
		to, _ := inst.Args[0].(x86asm.Mem)
		switch {
		case isJump(inst) || inst.Op == x86asm.CALL || inst.Op == x86asm.RET || to.Base == yjitContext:
			return false
		case inst.Op == x86asm.MOV && (to.Base == yjitFrame && to.Disp == frameCode || to.Base == x86asm.RCX && to.Disp == frameEnvironment):
			return true
		}
	}
	return false
}
