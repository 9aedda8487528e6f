package x86

import (
	"fmt"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch"
)

// Disassemble spells an instruction in AT&T syntax, or as bytes if it is too new for that.
func (m *Mode) Disassemble(code []byte, addr uint64) string {
	var ours arch.Inst
	m.Decode(code, addr, &ours)
	if inst, err := x86asm.Decode(code, 8*int(m.word)); err == nil && inst.Op != 0 && inst.Len == ours.Len {
		return x86asm.GNUSyntax(inst, addr, nil)
	}
	return fmt.Sprintf("bytes % x", code[:min(ours.Len, len(code))])
}
