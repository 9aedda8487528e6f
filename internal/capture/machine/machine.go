// Package machine says how Linux stores a thread's registers on each CPU. Core files and ptrace
// use the same layout, that of NT_PRSTATUS.
package machine

import (
	"debug/elf"
	"fmt"
	"math/bits"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Machine is Linux on one CPU.
type Machine struct {
	CPU arch.CPU
	// SyscallArguments are the registers that a system call takes, in order.
	SyscallArguments []unwind.Reg
	// ContextSP is the offset of the interrupted stack pointer in a signal's struct ucontext.
	ContextSP int
	// ThreadSet is the type of a second register set, which holds the thread pointer, or 0.
	ThreadSet uint32

	order         []unwind.Reg // the words of the general set
	calls         convention
	threadPointer func(general []uint64, threadSet []byte) uint64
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

// Decode sets a thread's registers from data that starts with the general set, if it is long enough.
// Without the thread set, only the thread pointer may stay unknown.
func (m *Machine) Decode(general, threadSet []byte, thread *capture.Stopped) bool {
	// GDB for another CPU cuts the set to the size of its own machine's, and pads that with a word.
	count := len(general) / m.WordSize()
	if count < len(m.order) {
		count--
	}
	if count <= max(slices.Index(m.order, pc), slices.Index(m.order, m.CPU.Layout().SP)) {
		return false
	}
	r, words := wire.NewReader(general), make([]uint64, len(m.order))
	for i, reg := range m.order[:min(count, len(m.order))] {
		words[i] = r.Uint(m.WordSize())
		if reg == pc {
			thread.Snapshot.Regs.PC = stack.ExactPC(words[i])
		} else {
			thread.Snapshot.Regs.Set(reg, words[i])
		}
	}
	thread.ThreadPointer = m.threadPointer(words, threadSet)
	thread.Call = m.interruptedCall(words, &thread.Snapshot.Regs)
	return true
}

// SignatureSet is the type of arm64's register set that says which bits of a pointer are its signature.
const SignatureSet = 0x406 // NT_ARM_PAC_MASK

// WithSignatures returns the machine as a process's SignatureSet describes it.
func (m *Machine) WithSignatures(set []byte) *Machine {
	r := wire.At(set, 8) // the mask for code follows the one for data
	mask := r.U64()
	if m.CPU.Machine() != elf.EM_AARCH64 || mask == 0 {
		return m
	}
	signed := *m
	signed.CPU = arm64.CPU{AddressBits: uint8(bits.TrailingZeros64(mask))}
	return &signed
}
