package amd64

import (
	"bytes"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Correct implements arch.Corrector.
func (CPU) Correct(text arch.Text, pc stack.PC, table *unwind.Rule) *unwind.Rule {
	data, start := text.Loaded(pc.Addr())
	at := int(pc.Addr() - start)
	if len(data) == 0 || table.Interrupted || table.SwitchesStack {
		return nil
	}
	if rule := toLibgccHandler(data, at, table); rule != nil {
		return rule
	}
	if !pc.IsReturn() {
		return withRestoredFP(data[at:], table)
	}
	// The table of glibc's __start_context gives it a caller, which it does not have.
	const startContextLen = 32
	if table.CFA == layout.AtEntry.CFA && bytes.Contains(data[max(0, at-startContextLen):at], startContext) {
		return threadRoot
	}
	return nil
}

// withRestoredFP is for the end of a function that realigns its stack. GCC says that the caller's
// rbp is where rbp points, and may not take that back once rbp has been popped. The walk would then
// skip a frame.
func withRestoredFP(code []byte, table *unwind.Rule) *unwind.Rule {
	i := slices.IndexFunc(table.Saved, func(s unwind.Saved) bool { return s.Reg == RBP && !s.Popped })
	if i < 0 {
		return nil
	}
	const longestEnding = 6
	var inst arch.Inst
	for range longestEnding {
		CPU{}.Decode(code, 0, &inst)
		if inst.Flow == arch.Return {
			rule := *table
			rule.Saved = slices.Delete(slices.Clone(table.Saved), i, i+1)
			return &rule
		}
		if inst.Flow != arch.Next || inst.Writes().Has(RBP) {
			break
		}
		code = code[inst.Len:]
	}
	return nil
}
