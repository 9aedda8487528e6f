package symbols

import (
	stdelf "debug/elf"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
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
		r.loadNative()
		if r.data == nil {
			r.data = symtab.New(symtab.Data, t.file, r.debugFiles...)
		}
		m := r.data.Find(addr)
		if m == symtab.None {
			return
		}
		g.Linkage = r.data.Name(m, "")
		g.Start, g.Size = r.data.Extent(m)
		if r.debug != nil {
			g.Declared = r.debug.Global(g.Start)
		}
	})
	return g
}

// Locals returns the variables of the function at addr.
func (t *Table) Locals(addr uint64) (locals []dwarf.Local) {
	t.read(func() {
		r := t.load()
		r.loadNative()
		if r.debug != nil {
			locals = r.debug.Locals(addr)
		}
	})
	return locals
}

// ChecksumOf returns that of a source file of the code at addr, if the debug data has it.
func (t *Table) ChecksumOf(path string, addr uint64) (sum dwarf.Checksum, isKnown bool) {
	t.read(func() {
		r := t.load()
		r.loadNative()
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
