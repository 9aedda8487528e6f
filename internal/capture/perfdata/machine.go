package perfdata

import (
	"debug/elf"
	"fmt"
	"math/bits"
	"runtime"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A layout is how perf numbers one CPU's registers, in the kernel's asm/perf_regs.h.
type layout struct {
	names     []string // as uname and Go spell the machine
	machine   elf.Machine
	usualMask uint64 // the registers that --call-graph dwarf asks for
	registers []unwind.Reg
	cpu       arch.CPU
}

// These stand in a layout for registers that have no number in a walk.
const (
	pcRegister = unwind.NumRegs + iota
	ignored
)

var layouts = []layout{
	{names: []string{"x86_64", "amd64"}, machine: elf.EM_X86_64, usualMask: 0xff0fff, registers: slices.Concat(
		[]unwind.Reg{amd64.RAX, amd64.RBX, amd64.RCX, amd64.RDX, amd64.RSI, amd64.RDI, amd64.RBP, amd64.RSP, pcRegister},
		slices.Repeat([]unwind.Reg{ignored}, 7), // the flags and segments
		arch.RegRange(amd64.R8, amd64.R15))},
	{names: []string{"aarch64", "arm64"}, machine: elf.EM_AARCH64, usualMask: 1<<33 - 1, registers: append(arch.RegRange(0, 31), pcRegister)},
	{names: []string{"riscv64"}, machine: elf.EM_RISCV, usualMask: 1<<32 - 1, registers: append([]unwind.Reg{pcRegister}, arch.RegRange(1, 31)...)},
}

// CPU returns the kind of CPU that was recorded.
func (rec *Recording) CPU() (arch.CPU, error) {
	l, err := rec.layout()
	if err != nil {
		return nil, err
	}
	return l.cpu, nil
}

func (rec *Recording) layout() (*layout, error) {
	name := rec.machine
	if name == "" { // a file that is cut short has lost it
		name = runtime.GOARCH
		for _, l := range layouts {
			if slices.ContainsFunc(rec.Events, func(e *Event) bool { return e.registers&(1<<33-1) == l.usualMask }) {
				name = l.names[0]
			}
		}
	}
	i := slices.IndexFunc(layouts, func(l layout) bool { return slices.Contains(l.names, name) })
	if i < 0 {
		return nil, fmt.Errorf("it was recorded on %.20q, which is not supported", name)
	}
	m, err := machine.Find(layouts[i].machine, 8)
	if err != nil {
		return nil, err
	}
	l := layouts[i]
	l.cpu = m.CPU
	return &l, nil
}

// readRegisters reads one word for each bit of the mask, and reports whether the pc was among them.
func (l *layout) readRegisters(r *wire.Reader, mask uint64, regs *unwind.Registers) (hasPC bool) {
	for ; mask != 0; mask &= mask - 1 {
		switch i, value := bits.TrailingZeros64(mask), r.U64(); {
		case i >= len(l.registers):
		case l.registers[i] == pcRegister:
			regs.PC, hasPC = stack.ExactPC(value), true
		default:
			regs.Set(l.registers[i], value)
		}
	}
	return hasPC
}
