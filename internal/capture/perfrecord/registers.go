package perfrecord

import (
	"math/bits"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Registers are those of a CPU, as the kernel's asm/perf_regs.h numbers them.
type Registers []unwind.Reg

// The registers of each CPU.
var (
	AMD64 = slices.Concat(
		Registers{amd64.RAX, amd64.RBX, amd64.RCX, amd64.RDX, amd64.RSI, amd64.RDI, amd64.RBP, amd64.RSP, arch.SavedPC},
		slices.Repeat(Registers{arch.Unknown}, 7), // the flags and segments
		arch.RegRange(amd64.R8, amd64.R15))
	Arm64 = Registers(append(arch.RegRange(0, 31), arch.SavedPC))
	RISCV = append(Registers{arch.SavedPC}, arch.RegRange(1, 31)...)
)

// Read takes the next word for each bit of a mask, and reports whether the pc was among them.
func (order Registers) Read(mask uint64, next func() uint64, regs *unwind.Registers) (hasPC bool) {
	for ; mask != 0; mask &= mask - 1 {
		switch i, value := bits.TrailingZeros64(mask), next(); {
		case i >= len(order):
		case order[i] == arch.SavedPC:
			regs.PC = stack.ExactPC(value)
			hasPC = true
		default:
			regs.Set(order[i], value)
		}
	}
	return hasPC
}
