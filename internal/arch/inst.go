package arch

import "github.com/truestack-dev/truestack/internal/unwind"

// A Decoder reduces machine instructions to the little that following a stack frame needs.
type Decoder interface {
	// Decode describes the instruction that code starts with, which is at addr. It starts with
	// [Inst.Reset], always sets a length of at least 1, and calls what it cannot decode Invalid.
	Decode(code []byte, addr uint64, inst *Inst)
}

// Registers that exist only in effects.
const (
	// ExceptionPC is the system register in which some CPUs keep the pc that was interrupted.
	ExceptionPC unwind.Reg = unwind.NumRegs + iota
	// Temp carries a value between the effects of one instruction, such as a popped pc.
	Temp
	// Unknown reads as a value that nothing is known about.
	Unknown
)

// An Inst is one instruction. Its effects happen in order, then its clobbers, then its flow.
//
// An instruction that makes the next ones conditional, such as Thumb's IT, is a Branch over them.
// That covers conditional returns, and keeps a decoder free of state.
type Inst struct {
	Len  int
	Flow Flow
	// Target is where a direct call, jump or branch goes. If Indirect is set it is the address of
	// the word that says where, or 0 if that is not fixed.
	Target   uint64
	Indirect bool
	// Through is the register that holds the destination of a return or an indirect jump.
	Through unwind.Reg
	// Pops is how many bytes of arguments a return removes, beyond its effects.
	Pops int32
	// Resumes marks a Stop that returns from an interrupt, to the address in Through.
	Resumes bool
	// Waits marks a Stop that only a program with no kernel above it goes on from.
	Waits bool
	// Inline marks a Call that spares the link register, to a helper that works on the caller's frame.
	Inline bool
	// Governs marks a Branch that jumps nowhere: the CPU passes through what it skips, to no effect.
	Governs bool
	// Literal is the address of LiteralLen bytes among the instructions that this one reads as data.
	Literal    uint64
	LiteralLen uint8
	// Padding marks an instruction that does nothing, as assemblers put between functions.
	Padding bool
	// Aligns is what the instruction rounds the stack pointer down to a multiple of, or 0. That is a clobber too.
	Aligns int32
	// Clobbers are the registers that may be written in ways that the effects do not describe.
	Clobbers unwind.RegSet

	count   int
	effects [18]Effect // enough to push every register of a Cortex-M
}

// Flow says where execution goes after an instruction.
type Flow uint8

// The kinds of flow.
const (
	Next Flow = iota
	Jump
	Branch
	BranchIfEqual // on a Compare in this instruction or the one before
	BranchIfUnequal
	Call // pushing the return address or setting the link register is implied
	Return
	Stop // a trap, or a return from an interrupt
	Invalid
)

// IsJump reports whether it is a jump, with a condition or without.
func (f Flow) IsJump() bool { return Jump <= f && f <= BranchIfUnequal }

// FallsThrough reports whether the next instruction may run afterwards.
func (f Flow) FallsThrough() bool { return f != Jump && f < Return }

// An Effect is a change to a whole register or a whole word of memory.
type Effect struct {
	Op       Op
	Dst, Src unwind.Reg
	Operand  unwind.Reg
	Imm      int32
}

// An Op is a kind of effect.
type Op uint8

// The kinds of effect.
const (
	Move      Op = iota // Dst = Src + Imm
	Constant            // Dst = Imm
	Add                 // Dst = Src + Operand
	Subtract            // Dst = Src - Operand
	Load                // Dst = the word at Src + Imm
	Store               // the word at Dst + Imm = Src
	Compare             // Dst with Src
	ShiftLeft           // Dst = Src << Imm
	SetHigh             // Dst = the low 16 bits of Src, with Imm above them
)

// Reset makes inst an instruction that does nothing.
func (inst *Inst) Reset() {
	inst.Len, inst.Flow, inst.Target, inst.Indirect, inst.Through = 1, Next, 0, false, Unknown
	inst.Pops, inst.Padding, inst.Aligns, inst.Clobbers, inst.count = 0, false, 0, 0, 0
	inst.Resumes, inst.Waits, inst.Inline, inst.Governs, inst.Literal, inst.LiteralLen = false, false, false, false, 0, 0
}

// Do appends an effect that has no Operand.
func (inst *Inst) Do(op Op, dst, src unwind.Reg, imm int32) {
	inst.Append(Effect{Op: op, Dst: dst, Src: src, Imm: imm})
}

// Append appends an effect.
func (inst *Inst) Append(effect Effect) {
	inst.effects[inst.count] = effect
	inst.count++
}

// GoTo makes inst a direct call, jump or branch.
func (inst *Inst) GoTo(flow Flow, target uint64) { inst.Flow, inst.Target = flow, target }

// GoThrough makes inst a call, jump or return to the address in a register.
func (inst *Inst) GoThrough(flow Flow, reg unwind.Reg) {
	inst.Flow, inst.Through, inst.Indirect = flow, reg, flow != Return
}

// Resume makes inst a return from an interrupt, to the address in a register.
func (inst *Inst) Resume(reg unwind.Reg) { inst.Flow, inst.Through, inst.Resumes = Stop, reg, true }

// Clobber adds registers to the clobbers, and ignores those that exist only in effects.
func (inst *Inst) Clobber(regs ...unwind.Reg) { inst.Clobbers |= unwind.RegSetOf(regs...) }

// Effects returns the effects in order.
func (inst *Inst) Effects() []Effect { return inst.effects[:inst.count] }

// Writes returns every register that the instruction may change.
func (inst *Inst) Writes() unwind.RegSet {
	set := inst.Clobbers
	for _, effect := range inst.Effects() {
		if effect.Op != Store && effect.Op != Compare && effect.Dst < unwind.NumRegs {
			set |= 1 << effect.Dst
		}
	}
	return set
}

// A Convention is how functions call each other. A runtime with rules of its own changes a copy.
type Convention struct {
	// CallPushes says that a call puts the return address on the stack. Otherwise it is in Link.
	CallPushes bool
	Link       unwind.Reg
	// Preserved are the registers, the stack pointer aside, that a call leaves as they were.
	Preserved unwind.RegSet
	// CallAlignment is what the stack pointer is a multiple of at calls, or 0 if nothing is promised.
	// Where calls push, it tells the start of a function from the middle of one.
	CallAlignment int32
	// SavedFP is where a built frame keeps the caller's frame pointer, from its own.
	SavedFP int32
	// ExactTables says that compilers' unwind tables hold at every instruction, not only at calls.
	ExactTables bool
	// Scratch are the other registers that rules start from, and so must be followed through interrupts.
	Scratch unwind.RegSet
	// InterruptedSP says where the stack pointer of interrupted code is, if it is not the one that
	// the return from the interrupt leaves.
	InterruptedSP unwind.Recipe
}

// BranchOn returns the flow of a branch with one of Arm's condition codes.
func BranchOn(condition int32) Flow {
	switch condition {
	case 0:
		return BranchIfEqual
	case 1:
		return BranchIfUnequal
	}
	return Branch
}
