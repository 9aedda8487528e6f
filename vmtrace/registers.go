package vmtrace

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Reg is a general-purpose register, by its DWARF number.
type Reg uint8

// Registers is the state of a thread. Each register is unknown until it is set.
type Registers struct {
	PC stack.PC

	values unwind.Registers
}

// Set makes a register known. It ignores those numbered above 31, which no layout can use.
func (r *Registers) Set(reg Reg, value uint64) { r.values.Set(unwind.Reg(reg), value) }
