// Package cpus lists the CPUs that truestack knows.
package cpus

import (
	stdelf "debug/elf"
	"fmt"
	"runtime"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/format/elf"
)

// All returns every CPU.
func All() []arch.CPU {
	return []arch.CPU{amd64.CPU{}, i386.CPU{}, arm64.CPU{}, riscv.RV32, riscv.RV64, cortexm.CPU{}}
}

// For returns the CPU that an ELF header names by its machine and its word size in bytes.
func For(machine stdelf.Machine, wordSize int) (arch.CPU, error) {
	var names []string
	for _, cpu := range All() {
		if cpu.Machine() == machine && cpu.Layout().WordSize == wordSize {
			return cpu, nil
		}
		names = append(names, cpu.Name())
	}
	return nil, fmt.Errorf("its CPU, %d-bit %s, is not one of %s", 8*wordSize, strings.TrimPrefix(machine.String(), "EM_"), strings.Join(names, ", "))
}

// Named returns the CPU with a name, in any letter case.
func Named(name string) (arch.CPU, error) {
	var names []string
	for _, cpu := range All() {
		if strings.EqualFold(cpu.Name(), name) {
			return cpu, nil
		}
		names = append(names, cpu.Name())
	}
	return nil, fmt.Errorf("its CPU, %q, is not one of %s", name, strings.Join(names, ", "))
}

// Narrow returns the 32-bit CPU whose programs a 64-bit one also runs, or nil if we know of none.
func Narrow(cpu arch.CPU) arch.CPU {
	if cpu.Machine() == stdelf.EM_X86_64 {
		return i386.CPU{}
	}
	return nil
}

// Native returns the CPU that truestack itself runs on, or nil.
func Native() arch.CPU {
	return map[string]arch.CPU{"amd64": amd64.CPU{}, "arm64": arm64.CPU{}}[runtime.GOARCH]
}

// Of returns the CPU that a file is for.
func Of(file *elf.File) (arch.CPU, error) {
	cpu, err := For(file.Machine, file.WordSize)
	if err != nil {
		return nil, fmt.Errorf("cannot unwind %s: %w", file.Path, err)
	}
	return cpu, nil
}

// Check says why a file is not code for a CPU.
func Check(cpu arch.CPU, file *elf.File) error {
	if file.Machine != cpu.Machine() || file.WordSize != cpu.Layout().WordSize {
		return fmt.Errorf("it is %d-bit code for %v", 8*file.WordSize, file.Machine)
	}
	return nil
}
