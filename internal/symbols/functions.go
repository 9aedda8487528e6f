package symbols

import (
	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// HasDWARF reports whether the file or a debug file for it has any.
func (t *Table) HasDWARF() (has bool) {
	t.read(func() { has = dwarf.Present(t.withDWARF()) })
	return has
}

func (t *Table) readNative(use func(*reader)) {
	t.read(func() {
		r := t.load()
		r.loadNative()
		use(r)
	})
}

// FunctionAt returns the code of the function that starts at an address, its entry's first, or nil.
func (t *Table) FunctionAt(entry uint64) (parts []interval.Range) {
	t.readNative(func(r *reader) {
		if m := r.code.Find(entry); m != symtab.None {
			if start, _ := r.code.Extent(m); start == entry {
				parts = r.code.Parts(m)
			}
		}
	})
	return parts
}

// RulesOutTailCall is that of [dwarf.Data].
func (t *Table) RulesOutTailCall(jump, next uint64) (ruledOut bool) {
	t.readNative(func(r *reader) { ruledOut = r.debug != nil && r.debug.RulesOutTailCall(jump, next) })
	return ruledOut
}
