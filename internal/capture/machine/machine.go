// Package machine says how Linux stores a thread's registers on each CPU. Core files and ptrace
// use the same layout, that of NT_PRSTATUS.
package machine

import (
	"debug/elf"
	"fmt"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/unwind"
)

// A Machine is Linux on one CPU.
type Machine struct {
	CPU arch.CPU
	// SyscallArguments are the registers that a system call takes, in order.
	SyscallArguments []unwind.Reg
	// ContextSP is the offset of the interrupted stack pointer in a signal's struct ucontext.
	ContextSP int

	words  int // in the register set
	decode func(words []uint64, thread *capture.Stopped)
}

var machines = []*Machine{
	{
		CPU:              amd64.CPU{},
		SyscallArguments: []unwind.Reg{amd64.RDI, amd64.RSI, amd64.RDX, amd64.R10, amd64.R8, amd64.R9},
		ContextSP:        160,
		words:            27,
		decode: func(words []uint64, thread *capture.Stopped) {
			amd64.FromPtRegs((*[amd64.PtRegsWords]uint64)(words), &thread.Snapshot.Regs)
			thread.ThreadPointer = words[amd64.PtRegsWords] // fs_base
		},
	},
}

// Find returns the machine that an ELF header describes.
func Find(kind elf.Machine, wordSize int) (*Machine, error) {
	for _, m := range machines {
		if m.CPU.Machine() == kind && m.WordSize() == wordSize {
			return m, nil
		}
	}
	return nil, fmt.Errorf("it is %d-bit code for %v, which is not supported", 8*wordSize, kind)
}

// WordSize returns the size of a pointer.
func (m *Machine) WordSize() int { return m.CPU.Layout().WordSize }

// Decode sets a thread's registers from data that starts with a register set, if it is long enough.
func (m *Machine) Decode(data []byte, thread *capture.Stopped) bool {
	r, words := wire.NewReader(data), make([]uint64, m.words)
	for i := range words {
		words[i] = r.Uint(m.WordSize())
	}
	if !r.Failed() {
		m.decode(words, thread)
	}
	return !r.Failed()
}
