package amd64

import (
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// Disassemble yields each instruction of some code with its end, until it meets one that it does not know.
func Disassemble(code []byte, addr uint64) iter.Seq2[uint64, *x86asm.Inst] {
	return func(yield func(uint64, *x86asm.Inst) bool) {
		for at := 0; at < len(code); {
			inst, err := x86asm.Decode(code[at:], 64)
			at += inst.Len
			if err != nil || inst.Op == 0 || !yield(addr+uint64(at), &inst) {
				return
			}
		}
	}
}
