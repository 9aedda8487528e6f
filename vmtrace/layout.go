package vmtrace

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Layout says where a frame keeps its return address and its caller's registers. The zero Layout
// is [Analyzed].
type Layout struct {
	form   form
	base   Reg
	offset int
	saved  []Reg
}

type form uint8

const (
	analyzed form = iota
	frameless
	framed
)

// Frame is a frame that ends with some saved registers and then the return address, one word each,
// from the lowest address up. The first of those words is offset bytes above where base points.
// Registers go by their DWARF numbers. Callee-saved ones that are not listed must be untouched.
//
// On x86-64, "push rbx; push r12; push rbp; mov rbp, rsp" builds Frame(rbp, 0, rbp, r12, rbx).
func Frame(base Reg, offset int, saved ...Reg) Layout {
	return Layout{form: framed, base: base, offset: offset, saved: slices.Clone(saved)}
}

// NoFrame is code that finds the stack and the return address as the call left them.
func NoFrame() Layout { return Layout{form: frameless} }

// Analyzed is code whose frame is found by following its instructions, which suits a prologue, an
// epilogue or a stub. Where they leave a doubt, the walk ends as [stack.EndNoRule].
func Analyzed() Layout { return Layout{} }

// A Span gives a layout to the instructions from one offset up to another. A frame that is in a call
// has the layout of that call instruction.
type Span struct {
	From, To int
	Layout   Layout
}

func (l Layout) valid() bool {
	return l.base < unwind.NumRegs && !slices.ContainsFunc(l.saved, func(r Reg) bool { return r >= unwind.NumRegs })
}

// rule is for a layout that is not analyzed.
func (l Layout) rule(cpu *unwind.CPU, kind stack.Kind) *unwind.Rule {
	rule := cpu.AtEntry
	if l.form == framed {
		word := int64(cpu.WordSize)
		size := word * int64(len(l.saved)+1)
		rule = unwind.Rule{CFA: unwind.FromRegister(unwind.Reg(l.base), int64(l.offset)+size), Return: unwind.FromCFA(-word).Load()}
		for i, reg := range l.saved {
			rule.Saved = append(rule.Saved, unwind.Saved{Reg: unwind.Reg(reg), Recipe: unwind.FromCFA(word*int64(i) - size).Load()})
		}
	}
	rule.Kind, rule.Via = kind, stack.ViaRuntime
	return &rule
}
