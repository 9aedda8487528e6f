package cortexm

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Either implements arch.Predicator, for an epilogue in an IT block.
func (CPU) Either(text arch.Text, addr uint64, ran, skipped *unwind.Rule) *unwind.Rule {
	_, code := arch.Around(text, addr)
	if ran == nil || skipped == nil || len(code) == 0 {
		return nil
	}
	rule := &unwind.Rule{Via: max(ran.Via, skipped.Via), CFA: ran.CFA, Return: ran.Return, SwitchesStack: true}
	// Above its last set bit the mask has a bit for each further instruction: the condition's lowest for "then".
	condition, mask := code[0]>>4, code[0]&15
	if others := 15 &^ (mask ^ (mask - 1)); mask&others != others*(condition&1) {
		return nil
	}
	rule.Stepper = either{condition, ran, skipped}
	return rule
}

type either struct {
	condition    uint8
	ran, skipped *unwind.Rule
}

func (e either) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	xpsr, ok := frame.Reg(XPSR)
	switch {
	case !ok:
		return stack.EndNoRule
	case holds(e.condition, arch.Word(xpsr)):
		return frame.Apply(e.ran, caller)
	default:
		return frame.Apply(e.skipped, caller)
	}
}

// holds evaluates a condition code. Each odd one is the inverse of the one before.
func holds(condition uint8, xpsr arch.Word) bool {
	n, z, c, v := xpsr.Bit(31), xpsr.Bit(30), xpsr.Bit(29), xpsr.Bit(28)
	return [...]bool{z, c, n, v, c && !z, n == v, n == v && !z, true}[condition>>1] != (condition&1 != 0)
}
