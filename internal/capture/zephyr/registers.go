package zephyr

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// An order lists what some words in a row hold.
type order = []unwind.Reg

const (
	pc   = arch.SavedPC
	skip = arch.Unknown
)

// cortexMFrame is what the CPU pushes at an exception.
var cortexMFrame = order{0, 1, 2, 3, cortexm.R12, cortexm.LR, pc, cortexm.XPSR}

// load sets as many of the registers as the data has words for.
func load(regs *unwind.Registers, cpu *unwind.CPU, data []byte, o order) {
	r := wire.NewReader(data)
	for _, reg := range o[:min(len(o), len(data)/cpu.WordSize)] {
		if value := r.Uint(cpu.WordSize); reg == pc {
			regs.PC = stack.ExactPC(value &^ cpu.NonAddressBits)
		} else {
			regs.Set(reg, value)
		}
	}
}

// dumpOrder goes by length as well as version, since releases differ in both. It returns nil for a
// layout that it does not know.
func dumpOrder(machine elf.Machine, version uint16, words int) order {
	switch {
	case machine == elf.EM_386 && words >= 13:
		return order{skip, skip, i386.EAX, i386.ECX, i386.EDX, i386.EBX, i386.ESP, i386.EBP, i386.ESI, i386.EDI, pc}
	case machine == elf.EM_X86_64 && words >= 17:
		return slices.Concat(order{skip, skip, amd64.RAX, amd64.RCX, amd64.RDX, amd64.RSI, amd64.RDI, amd64.RSP}, arch.RegRange(amd64.R8, amd64.R11),
			order{pc, skip, skip, skip, amd64.RBP, amd64.RBX}, arch.RegRange(amd64.R12, amd64.R15))
	case machine == elf.EM_ARM && words >= 9:
		return slices.Concat(cortexMFrame, order{cortexm.SP}, arch.RegRange(cortexm.R4, cortexm.R11))
	case machine == elf.EM_AARCH64 && (words == 22 || words == 24):
		return append(arch.RegRange(0, 18), arm64.LR, skip, pc, arm64.FP, arm64.SP)
	case machine != elf.EM_RISCV:
	case words == 33:
		return append(arch.RegRange(0, riscv.T6), pc)
	case version <= 2 && (words == 18 || words == 19):
		return slices.Concat(order{riscv.RA, skip, 5, 6, 7}, arch.RegRange(10, 17), arch.RegRange(28, 31), order{pc, riscv.SP})
	case version <= 2 && (words == 12 || words == 13): // RV32E
		return slices.Concat(order{riscv.RA, skip, 5, 6, 7}, arch.RegRange(10, 15), order{pc, riscv.SP})
	}
	return nil
}

// Registers returns those of the code that failed. Old dumps have no stack pointer.
func (c *Coredump) Registers(cpu *unwind.CPU) (regs unwind.Registers, err error) {
	o := dumpOrder(c.Machine, c.version, len(c.registers)/c.WordSize)
	if len(c.registers) == 0 {
		return regs, errors.New("the coredump has no registers")
	} else if o == nil {
		return regs, fmt.Errorf("the coredump's registers have a layout that truestack does not know (version %d, %d bytes)", c.version, len(c.registers))
	}
	data := c.registers
	const frameSize, withSP, withAll = 32, 36, 68
	if c.Machine == elf.EM_ARM && len(data) >= withAll && bytes.Count(data[withSP:withAll], []byte{0}) == withAll-withSP {
		data = data[:withSP] // the build does not save them
	}
	load(&regs, cpu, data, o)
	switch sp, hasSP := regs.Get(cpu.SP); {
	case c.Machine == elf.EM_RISCV:
		for name, reg := range map[string]unwind.Reg{"sp": riscv.SP, "s0": riscv.S0} {
			value, printed := c.printed[name]
			if _, known := regs.Get(reg); printed && !known {
				regs.Set(reg, value)
			}
		}
	case c.Machine == elf.EM_ARM && hasSP:
		// Until 2024 it pointed to the frame that the CPU had pushed.
		var frame [frameSize]byte
		if _, err := c.ReadAt(frame[:], int64(sp)); err == nil && bytes.HasPrefix(data, frame[:]) {
			xpsr, _ := regs.Get(cortexm.XPSR)
			regs.Set(cpu.SP, sp+plainReturn.FrameSize(xpsr))
		}
	}
	return regs, nil
}

// Running returns what the dump, or else the log before it, says of the threads on CPUs.
func (c *Coredump) Running(cpu *unwind.CPU) Running {
	running := Running{Others: map[uint64]unwind.Registers{}}
	failed, _ := c.Registers(cpu)
	if pc, ok := c.fault.pc(); !ok || pc&^1 == failed.PC.Addr() {
		running.Failed = c.fault.values["current thread"]
	}
	for _, frozen := range c.frozen {
		var regs unwind.Registers
		if len(frozen.registers) == 0 { // those of the CPU that failed have a block of their own
			running.Failed = frozen.thread
			continue
		}
		load(&regs, cpu, frozen.registers, dumpOrder(c.Machine, c.version, len(frozen.registers)/c.WordSize))
		running.Others[frozen.thread] = regs
	}
	return running
}

// plainReturn is that to a thread with no floating-point state.
const plainReturn cortexm.ExceptionReturn = 0xfffffffd
