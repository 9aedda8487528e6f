package unwind

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/stack"
)

// No frame is this large, so an address this far from the stack pointer is on no stack of ours.
const maxFrameSize = 1 << 30

// A Cursor is the frame that a walk stands on. It is valid only during the call it is passed to.
type Cursor struct {
	cpu      *CPU
	snapshot *Snapshot
	regs     Registers
	copies   copies
	locals   []anyLocalSlot
	bias     uint64
	// dropped are the registers that fast steps made unknown and general steps might have kept.
	dropped      RegSet
	needsDropped bool
	interrupted  bool // an earlier frame was a handler's
	failure      stack.End
}

// standOn moves to a frame that fast steps have reached.
func (c *Cursor) standOn(frame *stack.Location, sp, fp uint64, fpKnown bool) {
	c.regs.PC = frame.PC
	c.bias = frame.Bias
	c.dropped = c.cpu.CalleeSaved
	c.regs.known = 0
	c.regs.Set(c.cpu.SP, sp)
	if fpKnown {
		c.regs.Set(c.cpu.FP, fp)
	}
}

// PC returns the frame's pc in the target's address space.
func (c *Cursor) PC() stack.PC { return c.regs.PC }

// Bias returns what loading added to the addresses of the frame's module.
func (c *Cursor) Bias() uint64 { return c.bias }

// Anchor returns the value that a plan has left under a key.
func (c *Cursor) Anchor(key AnchorKey) (uint64, bool) {
	return c.snapshot.Anchor(key)
}

// Anchors returns all that plans have left, for a runtime that uses a key more than once.
func (c *Cursor) Anchors() []Anchor { return c.snapshot.Anchors }

// ExceptionPC returns the snapshot's ExceptionPC, or 0 once the walk has passed the interrupt that set it.
func (c *Cursor) ExceptionPC() uint64 {
	if c.interrupted {
		return 0
	}
	return c.snapshot.Regs.ExceptionPC
}

// Reg returns the frame's value of a register, if it is known.
func (c *Cursor) Reg(reg Reg) (uint64, bool) {
	value, ok := c.regs.Get(reg)
	if !ok {
		c.needsDropped = c.needsDropped || c.dropped.Has(reg)
		c.failure = stack.EndNoRule
	}
	return value, ok
}

// Word returns the word at addr, if the snapshot holds it.
func (c *Cursor) Word(addr uint64) (uint64, bool) {
	data, ok := c.Bytes(addr, c.cpu.WordSize)
	switch {
	case !ok:
		return 0, false
	case len(data) == 8:
		return binary.LittleEndian.Uint64(data), true
	default:
		return uint64(binary.LittleEndian.Uint32(data)), true
	}
}

// Bytes returns the size bytes at addr, if the snapshot holds them.
func (c *Cursor) Bytes(addr uint64, size int) ([]byte, bool) {
	data, ok := c.copies.bytes(addr, size)
	if !ok {
		c.failure = c.whyUnreadable(addr)
	}
	return data, ok
}

func (c *Cursor) whyUnreadable(addr uint64) stack.End {
	sp, top := c.regs.values[c.cpu.SP], c.snapshot.StackTop
	onFirstStack := c.snapshot.Regs.values[c.cpu.SP] <= sp && sp <= top
	if onFirstStack && addr >= top || max(addr, sp)-min(addr, sp) > maxFrameSize {
		return stack.EndBadAddress
	}
	return stack.EndMemoryMissing
}

// Apply computes the caller's registers by a rule's recipes. It returns 0, or why it cannot.
func (c *Cursor) Apply(rule *Rule, caller *Registers) stack.End {
	cfa, ok := c.eval(&rule.CFA, 0)
	if !ok {
		return c.failure
	}
	pc, ok := c.eval(&rule.Return, cfa)
	if !ok {
		return c.failure
	}
	caller.values = c.regs.values
	caller.known = c.regs.known & c.cpu.CalleeSaved &^ rule.Lost
	caller.Set(c.cpu.SP, cfa)
	// A register that cannot be restored matters only if a later rule asks for it.
	neededDropped := c.needsDropped
	for i := range rule.Saved {
		saved := &rule.Saved[i]
		if value, ok := c.eval(&saved.Recipe, cfa); ok {
			caller.Set(saved.Reg, value)
		} else if !saved.Popped {
			caller.known &^= 1 << saved.Reg
		}
	}
	if _, ok := caller.Get(c.cpu.SP); !ok {
		return c.failure
	}
	c.needsDropped = neededDropped
	caller.PC = stack.ReturnAddress(pc &^ c.cpu.NonAddressBits)
	if rule.Interrupted {
		caller.PC = stack.ExactPC(caller.PC.Addr())
	}
	return 0
}

func (c *Cursor) eval(r *Recipe, cfa uint64) (value uint64, ok bool) {
	c.failure = stack.EndNoRule
	switch r.base {
	case baseCFA:
		value, ok = cfa, true
	case baseRegister:
		value, ok = c.Reg(r.reg)
	case baseExpression:
		value, ok = r.expr.Eval(c, cfa)
	case baseNone:
	}
	value += uint64(r.offset)
	if c.cpu.WordSize == 4 {
		value = uint64(uint32(value))
	}
	if ok && r.load {
		return c.Word(value)
	}
	return value, ok
}
