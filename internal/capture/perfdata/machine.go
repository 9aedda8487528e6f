package perfdata

import (
	"debug/elf"
	"fmt"
	"runtime"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
)

// A layout is how perf records one CPU.
type layout struct {
	names     []string // as uname and Go spell the machine
	machine   elf.Machine
	usualMask uint64 // the registers that --call-graph dwarf asks for
	registers perfrecord.Registers
	cpu       arch.CPU
}

var layouts = []layout{
	{names: []string{"x86_64", "amd64"}, machine: elf.EM_X86_64, usualMask: 0xff0fff, registers: perfrecord.AMD64},
	{names: []string{"aarch64", "arm64"}, machine: elf.EM_AARCH64, usualMask: 1<<33 - 1, registers: perfrecord.Arm64},
	{names: []string{"riscv64"}, machine: elf.EM_RISCV, usualMask: 1<<32 - 1, registers: perfrecord.RISCV},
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
