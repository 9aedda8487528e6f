package plan

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Builder writes a plan. Methods that give a value return a new slot for it. Plans are made by our
// own code from constants, so one that is too large is a bug, and the builder panics.
type Builder struct {
	steps    Plan
	lastSlot Slot
}

// Build returns the plan that write describes.
func Build(write func(b *Builder)) Plan {
	var b Builder
	write(&b)
	if len(b.steps) > MaxSteps {
		panic(fmt.Sprintf("a plan has %d steps", len(b.steps)))
	}
	return b.steps
}

func (b *Builder) add(step Step) { b.steps = append(b.steps, step) }

func (b *Builder) compute(step Step) Slot {
	b.lastSlot++
	if b.lastSlot == NumSlots {
		panic("a plan has too many values at once")
	}
	step.A = b.lastSlot
	b.add(step)
	return step.A
}

// Constant gives a number, such as a variable's address.
func (b *Builder) Constant(value uint64) Slot { return b.compute(Step{Op: OpAdd, Value: value}) }

// Register gives one of the thread's registers.
func (b *Builder) Register(reg unwind.Reg) Slot {
	return b.compute(Step{Op: OpRegister, N: uint32(reg)})
}

// PC gives the thread's pc.
func (b *Builder) PC() Slot { return b.compute(Step{Op: OpPC}) }

// ThreadPointer gives the address from which the thread's own variables are found.
func (b *Builder) ThreadPointer() Slot { return b.compute(Step{Op: OpThreadPointer}) }

// Add gives a value plus an offset.
func (b *Builder) Add(value Slot, offset int64) Slot {
	return b.compute(Step{Op: OpAdd, B: value, Value: uint64(offset)})
}

// Subtract gives the difference of two values.
func (b *Builder) Subtract(from, value Slot) Slot {
	return b.compute(Step{Op: OpSubtract, B: from, C: value})
}

// Index gives the address of an element of an array. With a size of 1 it is the sum of two values.
func (b *Builder) Index(array, index Slot, size int64) Slot {
	return b.compute(Step{Op: OpScale, B: array, C: index, Value: uint64(size)})
}

// Mask gives some bits of a value.
func (b *Builder) Mask(value Slot, bits uint64) Slot {
	return b.compute(Step{Op: OpMask, B: value, Value: bits})
}

// ShiftRight gives a value without its lowest bits.
func (b *Builder) ShiftRight(value Slot, bits uint64) Slot {
	return b.compute(Step{Op: OpShiftRight, B: value, Value: bits})
}

// ShiftRightBy is ShiftRight with a number of bits that is in a slot.
func (b *Builder) ShiftRightBy(value, bits Slot) Slot {
	return b.compute(Step{Op: OpShiftRight, B: value, C: bits})
}

// And gives the bits that two values share.
func (b *Builder) And(value, other Slot) Slot { return b.compute(Step{Op: OpAnd, B: value, C: other}) }

// Xor gives the bits in which two values differ.
func (b *Builder) Xor(value, other Slot) Slot { return b.compute(Step{Op: OpXor, B: value, C: other}) }

// Keep is Load of a word that is copied too, for a runtime that will take the same way again.
func (b *Builder) Keep(addr Slot, offset int64) Slot {
	b.Copy(addr, offset, wordSize)
	return b.Load(addr, offset)
}

// Load gives the word at an offset from an address. Right after a Copy that holds the word, it is the
// very word that was copied, and costs no second read.
func (b *Builder) Load(addr Slot, offset int64) Slot {
	return b.compute(Step{Op: OpLoad, B: addr, Value: uint64(offset)})
}

// Set replaces what a slot holds, as a loop or a branch needs to.
func (b *Builder) Set(slot, value Slot) { b.add(Step{Op: OpAdd, A: slot, B: value}) }

// Advance is like Set with a Load.
func (b *Builder) Advance(slot, addr Slot, offset int64) {
	b.add(Step{Op: OpLoad, A: slot, B: addr, Value: uint64(offset)})
}

// Copy adds size bytes, from an offset from an address, to the snapshot.
func (b *Builder) Copy(addr Slot, offset int64, size int) {
	if size <= 0 || size > MaxCopy {
		panic(fmt.Sprintf("a plan copies %d bytes at once", size))
	}
	b.add(Step{Op: OpCopy, B: addr, Value: uint64(offset), N: uint32(size)})
}

// CopyUpTo is Copy for what has its size in memory, such as a string. It copies no more than most bytes.
func (b *Builder) CopyUpTo(addr Slot, offset int64, size Slot, most int) {
	b.Copy(addr, offset, most)
	step := &b.steps[len(b.steps)-1]
	step.Op = OpCopyUpTo
	step.C = size
}

// Stack declares a [Stack].
func (b *Builder) Stack(low, high, leftAt Slot) {
	b.add(Step{Op: OpStack, A: low, B: high, C: leftAt})
}

// Anchor hands the walk a value that it could not find from the copies alone.
func (b *Builder) Anchor(key unwind.AnchorKey, value Slot) {
	b.add(Step{Op: OpAnchor, A: value, N: uint32(key)})
}

// A Condition compares two values.
type Condition struct {
	jump    Op
	a, b    Slot
	negated bool
}

// Equal holds if a == b.
func Equal(a, b Slot) Condition { return Condition{jump: OpJumpIfEqual, a: a, b: b} }

// Below holds if a < b.
func Below(a, b Slot) Condition { return Condition{jump: OpJumpIfBelow, a: a, b: b} }

// IsZero holds if a value is 0.
func IsZero(value Slot) Condition { return Equal(value, Zero) }

// IsSet holds if it is not.
func IsSet(value Slot) Condition { return Below(Zero, value) }

// Always holds.
var Always = IsZero(Zero)

// Not holds if c does not.
func Not(c Condition) Condition {
	c.negated = !c.negated
	return c
}

// A Block is a run of steps that can be left early. The slots that it has made are free again after it.
type Block struct {
	b     *Builder
	start int
	exits []int
}

// Block writes steps that run once.
func (b *Builder) Block(write func(block *Block)) {
	block := &Block{b: b, start: len(b.steps)}
	outerSlots := b.lastSlot
	write(block)
	b.lastSlot = outerSlots
	for _, exit := range block.exits {
		b.steps[exit].N = uint32(len(b.steps))
	}
}

// LeaveIf skips the rest of the block if a condition holds.
func (block *Block) LeaveIf(c Condition) {
	block.exits = append(block.exits, block.b.jumpIf(c))
}

// LeaveUnlessAmong skips the rest of the block if a value is none of some constants.
func (block *Block) LeaveUnlessAmong(value Slot, constants ...uint64) {
	b := block.b
	b.Block(func(match *Block) {
		for _, constant := range constants {
			b.Block(func(*Block) { match.LeaveIf(Equal(value, b.Constant(constant))) })
		}
		block.LeaveIf(Always)
	})
}

// RepeatIf goes back to the start of the block if a condition holds. MaxRun bounds every loop.
func (block *Block) RepeatIf(c Condition) {
	jump := block.b.jumpIf(c)
	block.b.steps[jump].N = uint32(block.start)
}

// jumpIf returns the index of a step whose target is still to be set.
func (b *Builder) jumpIf(c Condition) int {
	if c.negated {
		b.add(Step{Op: c.jump, A: c.a, B: c.b, N: uint32(len(b.steps) + 2)})
		c = Always
	}
	b.add(Step{Op: c.jump, A: c.a, B: c.b})
	return len(b.steps) - 1
}

// If writes steps that run only if a condition holds.
func (b *Builder) If(c Condition, write func()) {
	b.Block(func(block *Block) {
		block.LeaveIf(Not(c))
		write()
	})
}

// List copies size bytes of each node of a list, which ends with a null link. Visit, if not nil,
// writes what else to do for a node.
func (b *Builder) List(first Slot, size int, link int64, visit func(node Slot)) {
	b.Block(func(*Block) {
		node := b.Add(first, 0)
		b.Block(func(each *Block) {
			each.LeaveIf(Equal(node, Zero))
			b.Copy(node, 0, size)
			next := b.Load(node, link)
			if visit != nil {
				visit(node)
			}
			b.Set(node, next)
			each.RepeatIf(Always)
		})
	})
}
