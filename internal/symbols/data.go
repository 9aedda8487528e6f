package symbols

import (
	stdelf "debug/elf"
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// A Global is a variable with a fixed address.
type Global struct {
	Linkage     string
	Start, Size uint64
	Declared    dwarf.Position
}

// Global returns the variable that holds addr, or the zero Global.
func (t *Table) Global(addr uint64) (g Global) {
	t.read(func() {
		r := t.load()
		g = r.global(addr)
		if g != (Global{}) && r.debug != nil {
			g.Declared = r.debug.Global(g.Start)
		}
	})
	return g
}

// Variable names the bytes at addr, as in "cache" or "cache+0x10". It is empty if no variable holds them.
func (t *Table) Variable(addr uint64) string {
	var g Global
	t.read(func() { g = t.load().global(addr) })
	if addr-g.Start >= g.Size {
		return ""
	}
	name := source.QualifiedName(g.Linkage)
	if addr > g.Start {
		name += fmt.Sprintf("+%#x", addr-g.Start)
	}
	return name
}

// global goes by the symbol table alone.
func (r *reader) global(addr uint64) (g Global) {
	r.loadNative()
	if r.data == nil {
		r.data = symtab.New(symtab.Data, r.table.file, r.debugFiles...)
	}
	if m := r.data.Find(addr); m != symtab.None {
		g.Linkage = r.data.Name(m, "")
		g.Start, g.Size = r.data.Extent(m)
	}
	return g
}

// Locals returns the variables of the function at addr.
func (t *Table) Locals(addr uint64) (locals []dwarf.Local) {
	t.readNative(func(r *reader) {
		if r.debug != nil {
			locals = r.debug.Locals(addr)
		}
	})
	return locals
}

// ChecksumOf returns that of a source file of the code at addr, if the debug data has it.
func (t *Table) ChecksumOf(path string, addr uint64) (sum dwarf.Checksum, isKnown bool) {
	t.readNative(func(r *reader) {
		if r.debug != nil {
			sum, isKnown = r.debug.ChecksumOf(path, addr)
		}
	})
	return sum, isKnown
}

// AddressOf returns the address of a symbol.
func (t *Table) AddressOf(name string) (addr uint64, found bool) {
	t.read(func() {
		symbol, ok := t.file.LookupSymbol(name)
		if !ok {
			symbol, ok = t.withDWARF().LookupSymbol(name)
		}
		addr, found = symbol.Value, ok
		if symbol.Type == stdelf.STT_FUNC {
			addr = t.file.FirstInstruction(addr)
		}
	})
	return addr, found
}
