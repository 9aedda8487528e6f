package elf

import (
	"bytes"
	"debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Symbol is an entry of a symbol table.
type Symbol struct {
	Value, Size uint64
	Type        elf.SymType
	Bind        elf.SymBind
	Section     elf.SectionIndex
	name        uint32
}

// A SymbolTable is .symtab or .dynsym, read in place. The zero value is empty.
type SymbolTable struct {
	entries, names []byte
	wide           bool
}

// SymbolTable returns the table of a type, elf.SHT_SYMTAB or elf.SHT_DYNSYM.
func (f *File) SymbolTable(kind elf.SectionType) SymbolTable {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == kind && int(s.Link) < len(f.Sections) {
			return SymbolTable{entries: f.RawData(s), names: f.RawData(&f.Sections[s.Link]), wide: f.WordSize == 8}
		}
	}
	return SymbolTable{}
}

func (t *SymbolTable) entrySize() int {
	if t.wide {
		return elf.Sym64Size
	}
	return elf.Sym32Size
}

// Len returns the number of entries.
func (t *SymbolTable) Len() int { return len(t.entries) / t.entrySize() }

// At returns an entry, or the zero Symbol if there is none.
func (t *SymbolTable) At(i int) Symbol {
	r := wire.At(t.entries, uint64(i*t.entrySize()))
	s := Symbol{name: r.U32()}
	if !t.wide {
		s.Value, s.Size = uint64(r.U32()), uint64(r.U32())
	}
	info := r.U8()
	r.Skip(1) // visibility
	s.Type, s.Bind, s.Section = elf.ST_TYPE(info), elf.ST_BIND(info), elf.SectionIndex(r.U16())
	if t.wide {
		s.Value, s.Size = r.U64(), r.U64()
	}
	return s
}

// Name returns a symbol's name without copying it.
func (t *SymbolTable) Name(s Symbol) []byte { return wire.CStringAt(t.names, uint64(s.name)) }

// Defined yields the symbols that this file defines.
func (t *SymbolTable) Defined() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range t.Len() {
			if s := t.At(i); s.Section != elf.SHN_UNDEF && !yield(s) {
				return
			}
		}
	}
}

// FirstInstruction takes the value of a function's symbol, which on Arm also has the mark of Thumb code.
func (f *File) FirstInstruction(value uint64) uint64 {
	if f.Machine == elf.EM_ARM {
		return value &^ 1
	}
	return value
}

// Named yields the symbols that this file defines under a name, reading the table from start to end.
func (t *SymbolTable) Named(name string) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		if !bytes.Contains(t.names, []byte(name)) { // every runtime asks this of every file
			return
		}
		for i := range t.Len() {
			if s := t.At(i); t.defines(s, name) && !yield(s) {
				return
			}
		}
	}
}

func (t *SymbolTable) defines(s Symbol, name string) bool {
	return s.Section != elf.SHN_UNDEF && string(t.Name(s)) == name
}

// LookupSymbol finds a defined symbol by name.
func (f *File) LookupSymbol(name string) (Symbol, bool) {
	for s := range f.Exported(name) {
		return s, true
	}
	table := f.SymbolTable(elf.SHT_SYMTAB)
	for s := range table.Named(name) {
		return s, true
	}
	return Symbol{}, false
}

type soughtSymbol struct {
	Symbol
	found bool
}

// CachedSymbol is LookupSymbol for the few names that are sought for every process that maps a file.
func (f *File) CachedSymbol(name string) (Symbol, bool) {
	known, _ := f.sought.Load(name)
	sought, ok := known.(soughtSymbol)
	if !ok {
		sought.Symbol, sought.found = f.LookupSymbol(name)
		f.sought.Store(name, sought)
	}
	return sought.Symbol, sought.found
}
