package flow

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Amend returns the rule to use at pc, where a table gives one.
//
// Most compilers' tables hold at calls, but leave out epilogues or describe them late. They also take
// the handler of an interrupt for a function that was called.
func (a *Analyzer) Amend(pc stack.PC, table *unwind.Rule) *unwind.Rule {
	if a.ExactTables && !a.module.BareMetal || table.End != 0 || table.Interrupted {
		return table
	}
	if pc.IsReturn() && !a.inHandler(pc) {
		return table
	}
	found := a.Rule(pc)
	if found == nil || found.End == stack.EndComplete || found.Via == stack.ViaGuess && !found.Interrupted || a.agree(found, table) {
		return table
	}
	return found
}

// AmendIndex is like Amend for an entry of an index, which holds only at calls and may be meant for an
// earlier function.
func (a *Analyzer) AmendIndex(pc stack.PC, entry *unwind.Rule) *unwind.Rule {
	switch found := a.Rule(pc); {
	case found != nil && (found.Via != stack.ViaGuess || found.Interrupted) && !a.agree(found, entry):
		return found
	case (found == nil || found.Via == stack.ViaGuess) && !pc.IsReturn():
		if found != nil {
			return found
		}
		guess := *entry
		guess.Via = stack.ViaGuess
		return &guess
	}
	return entry
}

func (a *Analyzer) inHandler(pc stack.PC) bool {
	if !a.module.BareMetal {
		return false
	}
	defer a.lock()()
	return a.handlesInterrupt(a.regionAt(pc.Lookup()), pc)
}

// agree reports whether a table says all that the analysis has found, in the same words.
func (a *Analyzer) agree(found, table *unwind.Rule) bool {
	if found.Stepper != nil || found.Interrupted || found.CFA != table.CFA || found.Return != table.Return {
		return false
	}
	for _, reg := range a.preserved {
		if !found.Lost.Has(reg) && recipeOf(found, reg) != recipeOf(table, reg) || found.Lost.Has(reg) && recipeOf(table, reg) == (unwind.Recipe{}) {
			return false
		}
	}
	return len(found.Saved) <= len(table.Saved)
}

func recipeOf(rule *unwind.Rule, reg unwind.Reg) unwind.Recipe {
	for _, saved := range rule.Saved {
		if saved.Reg == reg {
			return saved.Recipe
		}
	}
	return unwind.Recipe{}
}
