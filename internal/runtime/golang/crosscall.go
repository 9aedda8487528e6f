package golang

import (
	"bytes"
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// crosscall is the x86-64 assembly through which a thread that C has started enters Go. It has no table and
// no size, and it calls with the stack out of line, which analysis takes for a sign of a wrong start.
var crosscall = [][]byte{
	{0x53}, {0x55}, {0x41, 0x54}, {0x41, 0x55}, {0x41, 0x56}, {0x41, 0x57}, // push crosscallSaved
	{0x48, 0x89, 0xfb}, {0x48, 0x89, 0xd7}, {0xff, 0xd6}, {0xff, 0xd3}, // call setg, then mstart
	{0x41, 0x5f}, {0x41, 0x5e}, {0x41, 0x5d}, {0x41, 0x5c}, {0x5d}, {0x5b}, {0xc3}, // pop them, and return
}

var (
	crosscallSaved = []unwind.Reg{amd64.RBX, amd64.RBP, amd64.R12, amd64.R13, amd64.R14, amd64.R15}
	crosscallCode  = bytes.Join(crosscall, nil)
)

// inCrosscall returns nil anywhere else.
func (b *program) inCrosscall(pc stack.PC) *unwind.Rule {
	if b.file.Machine != elf.EM_X86_64 {
		return nil
	}
	before, from := arch.Around(b.file, pc.Addr())
	done := 0
	for i, instruction := range crosscall {
		if bytes.HasPrefix(from, crosscallCode[done:]) && bytes.HasSuffix(before, crosscallCode[:done]) {
			saved := crosscallSaved[:min(i, len(crosscallSaved), len(crosscall)-1-i)]
			rule := &unwind.Rule{Via: stack.ViaAnalysis, CFA: unwind.FromRegister(amd64.RSP, int64(8+8*len(saved))), Return: unwind.FromCFA(-8).Load()}
			for n, reg := range saved {
				rule.Saved = append(rule.Saved, unwind.Saved{Reg: reg, Recipe: unwind.FromCFA(int64(-16 - 8*n)).Load()})
			}
			return rule
		}
		done += len(instruction)
	}
	return nil
}
