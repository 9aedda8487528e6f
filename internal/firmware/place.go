package firmware

import (
	stdelf "debug/elf"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A place is what the image says of an address that a device's own walk has given.
type place struct {
	stack.Location
	function span // zero if there is no symbol
	// isFrame says that it lies in code and, if it is a return address, follows a call.
	isFrame, isRoot bool
	// linked says that the device's walk goes from here to this frame's own caller. Otherwise it
	// takes another frame for this one.
	linked bool
	// inRegister says that the link register holds the return address.
	inRegister bool
	// compact is GCC's RISC-V leaf, whose frame record has only the frame pointer.
	compact bool
}

func (im *Image) placeOf(pc stack.PC) *place {
	const maxPlaces = 1 << 18
	if p := im.places[pc]; p != nil {
		return p
	} else if len(im.places) >= maxPlaces {
		clear(im.places)
	}
	p := &place{Location: stack.Location{PC: pc}}
	if im.places[pc] = p; !anyContains(im.text, pc.Lookup()) {
		return p
	}
	rule, layout := im.code.Rule(pc), im.CPU.Layout()
	p.Module, p.Kind, p.isFrame, p.isRoot = im.code.Module(), rule.Kind, !rule.NoCall, rule.End == stack.EndComplete
	p.function, _ = im.symbols.functions.at(pc.Lookup())
	if !p.isFrame || p.isRoot {
		return p
	}
	// A table says where the frame is, but not whether the frame pointer has been set to it.
	rules := []*unwind.Rule{rule}
	if im.analyzer == nil {
		module := flow.ELF(im.file)
		module.BareMetal, module.PreferFP = true, true
		im.analyzer = flow.New(im.CPU, im.file, module)
	}
	if analyzed := im.analyzer.Rule(pc); analyzed != nil {
		rules = append(rules, analyzed)
	}
	for _, rule := range slices.DeleteFunc(rules, func(r *unwind.Rule) bool { return r.Via == stack.ViaGuess || r.End != 0 }) {
		p.inRegister = p.inRegister || !im.CPU.Convention().CallPushes && rule.Return == layout.AtEntry.Return
		if im.walksByIndex() {
			entry := im.index.Rule(pc.Lookup())
			p.linked = p.linked || entry != nil && (pc.IsReturn() || entry.CFA == rule.CFA)
		} else {
			p.linked = p.linked || savesFP(rule, layout, int64(im.CPU.Convention().SavedFP))
			p.compact = p.compact || im.CPU.Machine() == stdelf.EM_RISCV && savesFP(rule, layout, -int64(layout.WordSize))
		}
	}
	return p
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
