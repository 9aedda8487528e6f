package firmware

import (
	stdelf "debug/elf"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// shapeOf says what the device's own walk makes of a frame.
func (im *Image) shapeOf(rule *unwind.Rule, pc stack.PC) (shape chain.Shape) {
	if rule.NoCall || rule.End == stack.EndComplete {
		return shape
	}
	layout, convention := im.CPU.Layout(), im.CPU.Convention()
	// A table says where the frame is, but not whether the frame pointer has been set to it.
	for _, rule := range []*unwind.Rule{rule, im.analyzer().Rule(pc)} {
		if rule == nil || rule.Via == stack.ViaGuess || rule.End != 0 {
			continue
		}
		shape.InRegister = shape.InRegister || !convention.CallPushes && rule.Return == layout.AtEntry.Return
		if im.walksByIndex() {
			entry := im.index.Rule(pc.Lookup())
			shape.Linked = shape.Linked || entry != nil && (pc.IsReturn() || entry.CFA == rule.CFA)
		} else {
			shape.Linked = shape.Linked || savesFP(rule, layout, int64(convention.SavedFP))
			shape.Compact = shape.Compact || im.CPU.Machine() == stdelf.EM_RISCV && savesFP(rule, layout, -int64(layout.WordSize))
		}
	}
	return shape
}

func (im *Image) newAnalyzer() *flow.Analyzer {
	module := flow.ELF(im.file)
	module.BareMetal = true
	module.PreferFP = true
	return flow.New(im.CPU, im.file, module)
}

// walksByIndex reports whether the device unwinds by .ARM.exidx, and not by frame pointers.
func (im *Image) walksByIndex() bool { return im.CPU.Machine() == stdelf.EM_ARM }

// savesFP reports whether the caller's frame pointer is kept at that distance from where this frame's points.
func savesFP(rule *unwind.Rule, layout *unwind.CPU, distance int64) bool {
	base, offset, ok := rule.CFA.Register()
	return slices.ContainsFunc(rule.Saved, func(saved unwind.Saved) bool {
		return saved.Reg == layout.FP && (saved.Recipe == unwind.FromRegister(layout.FP, distance).Load() ||
			ok && base == layout.FP && saved.Recipe == unwind.FromCFA(distance-offset).Load())
	})
}
