package unwind

import (
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/stack"
)

// A Reg is a general-purpose register, by its DWARF number.
type Reg uint8

// NumRegs is how many registers a walk can track.
const NumRegs = 32

// A RegSet is a set of registers.
type RegSet uint32

// RegSetOf returns the set that holds the given registers.
func RegSetOf(regs ...Reg) RegSet {
	var set RegSet
	for _, reg := range regs {
		set |= 1 << reg
	}
	return set
}

// Has reports whether reg is in the set.
func (s RegSet) Has(reg Reg) bool { return s&(1<<reg) != 0 }

// Registers is the state of one frame. Each register is known or unknown, and starts unknown.
type Registers struct {
	PC stack.PC
	// ExceptionPC is the system register in which some CPUs keep the pc that was interrupted:
	// RISC-V's mepc, arm64's ELR. It is 0 if not known, and counts only in a [Snapshot].
	ExceptionPC uint64

	known  RegSet
	values [NumRegs]uint64
}

// Get returns a register's value, if it is known.
func (r *Registers) Get(reg Reg) (uint64, bool) {
	if !r.known.Has(reg) {
		return 0, false
	}
	return r.values[reg], true
}

// Set makes a register known. It ignores those that a walk does not track.
func (r *Registers) Set(reg Reg, value uint64) {
	if reg < NumRegs {
		r.values[reg] = value
		r.known |= 1 << reg
	}
}

// A Region is a copy of some of the target's memory.
type Region struct {
	Addr uint64
	Data []byte
}

// A Snapshot is a thread at one instant: all that a walk needs.
type Snapshot struct {
	Time uint64 // on the clock of the [Space] that it is walked in
	// Thread is its ID if it has run on since, or else 0.
	Thread int
	Regs   Registers
	// Regions hold the stack, which may have holes, and any other stack that the thread has
	// switched from, and then what a runtime's plan has copied.
	// A word that straddles two regions counts as missing.
	Regions []Region
	// StackTop is the end of the stack that the stack pointer is in, or 0 if that is not known.
	// It tells a step that leaves the stack from one that needs bytes that were not copied.
	StackTop uint64
	// Bottom, if not 0, is the stack pointer from before the call that made the outermost frame of
	// interest. That frame is then the root, and a step that jumps over it is wrong.
	Bottom uint64
	// Anchors are where a runtime's plan found its records of the thread.
	Anchors []Anchor
}

// Anchor returns the value that a plan has left under a key.
func (s *Snapshot) Anchor(key AnchorKey) (uint64, bool) {
	for _, anchor := range s.Anchors {
		if anchor.Key == key {
			return anchor.Value, true
		}
	}
	return 0, false
}

// Bytes returns memory that one region holds in full, or nil.
func (s *Snapshot) Bytes(addr uint64, size int) []byte {
	for i := range s.Regions {
		if data, ok := s.Regions[i].Slice(addr, size); ok {
			return data
		}
	}
	return nil
}

// An Anchor is a value that nothing in a snapshot's regions leads to.
type Anchor struct {
	Key   AnchorKey
	Value uint64
}

// An AnchorKey says whose an anchor is. A runtime spells its own with up to four letters.
type AnchorKey uint32

// A CPU is what the walker needs to know of an architecture. Words are little-endian.
type CPU struct {
	WordSize int // 4 or 8
	SP, FP   Reg
	// CalleeSaved are the registers that keep their value across a call unless a rule says otherwise.
	CalleeSaved RegSet
	// NonAddressBits are cleared from return addresses: a signature, or an instruction-set flag.
	NonAddressBits uint64
	// AtEntry is the rule before a function's first instruction. It finds the caller after a
	// call to an address that holds no code.
	AtEntry Rule
	// Builtin is a range of addresses that hold no code and that the CPU itself gives a meaning to,
	// such as Cortex-M's exception returns. It is empty on most.
	Builtin codemap.Range[*Code]
}
