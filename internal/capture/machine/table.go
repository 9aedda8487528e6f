package machine

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// These stand in a register set for the pc, and for a word that no walk needs.
const pc, other = arch.SavedPC, arch.Unknown

var machines = []*Machine{
	{
		CPU:              amd64.CPU{},
		SyscallArguments: []unwind.Reg{amd64.RDI, amd64.RSI, amd64.RDX, amd64.R10, amd64.R8, amd64.R9},
		ContextSP:        160,
		calls:            convention{column: 0, instruction: "\x0f\x05", numberWord: 15, resultWord: 10}, // syscall
		order: []unwind.Reg{
			amd64.R15, amd64.R14, amd64.R13, amd64.R12, amd64.RBP, amd64.RBX, amd64.R11, amd64.R10, amd64.R9, amd64.R8,
			amd64.RAX, amd64.RCX, amd64.RDX, amd64.RSI, amd64.RDI, other, pc, other, other, amd64.RSP, other, other,
		},
		threadPointer: func(general []uint64, _ []byte) uint64 { return general[21] }, // fs_base
	},
	{
		CPU: i386.CPU{},
		// The sixth is left out: the vdso's entry gives ebp another value than the kernel reports.
		SyscallArguments: []unwind.Reg{i386.EBX, i386.ECX, i386.EDX, i386.ESI, i386.EDI},
		ContextSP:        48,
		calls:            convention{column: 1, instruction: "\xcd\x80", numberWord: 11, resultWord: 6}, // int 0x80, to which sysenter returns too
		ThreadSet:        0x200,                                                                         // NT_386_TLS
		order: []unwind.Reg{
			i386.EBX, i386.ECX, i386.EDX, i386.ESI, i386.EDI, i386.EBP, i386.EAX,
			other, other, other, other, other, pc, other, other, i386.ESP,
		},
		threadPointer: func(general []uint64, descriptors []byte) uint64 {
			const gs, descriptorSize = 10, 16
			for descriptor := range slices.Chunk(descriptors, descriptorSize) {
				if r := wire.NewReader(descriptor); r.U32() == uint32(uint16(general[gs])>>3) {
					return uint64(r.U32())
				}
			}
			return 0
		},
	},
	{
		CPU:              arm64.CPU{},
		SyscallArguments: arch.RegRange(arm64.X0, arm64.X0+5),
		ContextSP:        176 + 8 + 8*int(arm64.SP),
		calls:            convention{column: 2, instruction: "\x01\x00\x00\xd4", isRewound: true, numberRegister: arm64.X0 + 8}, // svc #0
		ThreadSet:        0x401,                                                                                                 // NT_ARM_TLS
		order:            append(arch.RegRange(arm64.X0, arm64.SP), pc),
		threadPointer: func(_ []uint64, set []byte) uint64 {
			r := wire.NewReader(set)
			return r.U64()
		},
	},
	newRISCV(riscv.RV32, 160),
	newRISCV(riscv.RV64, 176),
}

func newRISCV(cpu *riscv.CPU, contextRegisters int) *Machine {
	const tp = 4
	return &Machine{
		CPU:              cpu,
		SyscallArguments: arch.RegRange(riscv.A0, riscv.A0+5),
		ContextSP:        contextRegisters + int(riscv.SP)*cpu.Layout().WordSize,
		calls:            convention{column: 2, instruction: "\x73\x00\x00\x00", isRewound: true, numberRegister: riscv.A0 + 7}, // ecall
		order:            append([]unwind.Reg{pc}, arch.RegRange(riscv.RA, riscv.T6)...),
		threadPointer:    func(general []uint64, _ []byte) uint64 { return general[tp] },
	}
}
