package arch

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// SavedPC stands for the pc in a list of saved registers.
const SavedPC = Temp

// SignalFrame returns the rule for a frame that holds every register of interrupted code: one word
// each, in the given order, from an offset above the stack pointer. Unknown marks a word to skip.
func SignalFrame(layout *unwind.CPU, offset int, order []unwind.Reg) *unwind.Rule {
	rule := &unwind.Rule{Kind: stack.KindSignal, Via: stack.ViaRuntime, Planted: true, Interrupted: true, SwitchesStack: true}
	for i, reg := range order {
		switch slot := unwind.FromRegister(layout.SP, int64(offset+i*layout.WordSize)).Load(); reg {
		case layout.SP:
			rule.CFA = slot
		case SavedPC:
			rule.Return = slot
		case Unknown:
		default:
			rule.Saved = append(rule.Saved, unwind.Saved{Reg: reg, Recipe: slot})
		}
	}
	return rule
}

// ChainStep returns a guess along frame pointers that point savedFP bytes before a record of two
// words: the caller's frame pointer, then the return address. The record is taken to end the frame.
func ChainStep(layout *unwind.CPU, savedFP int32) *unwind.Rule {
	word := int64(layout.WordSize)
	return &unwind.Rule{
		Via:    stack.ViaGuess,
		CFA:    unwind.FromRegister(layout.FP, int64(savedFP)+2*word),
		Return: unwind.FromCFA(-word).Load(),
		Saved:  []unwind.Saved{{Reg: layout.FP, Recipe: unwind.FromCFA(-2 * word).Load()}},
		Lost:   layout.CalleeSaved,
	}
}

// Leaf returns the rule for code that has its return address in the link register, and has lowered
// the stack pointer by depth.
func Leaf(sp, link unwind.Reg, depth int64) unwind.Rule {
	return unwind.Rule{Via: stack.ViaAnalysis, CFA: unwind.FromRegister(sp, depth), Return: unwind.FromRegister(link, 0)}
}

// Pushed returns the rules for code whose call has pushed its return address, by how many words lie on top of that.
func Pushed(sp unwind.Reg, wordSize int64) (rules [3]*unwind.Rule) {
	for n := range rules {
		rules[n] = &unwind.Rule{Via: stack.ViaAnalysis, CFA: unwind.FromRegister(sp, wordSize*int64(n+1)), Return: unwind.FromCFA(-wordSize).Load()}
	}
	return rules
}

// RegRange returns the registers from first to last.
func RegRange(first, last unwind.Reg) (regs []unwind.Reg) {
	for reg := first; reg <= last; reg++ {
		regs = append(regs, reg)
	}
	return regs
}
