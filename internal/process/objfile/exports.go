package objfile

import (
	"debug/elf"
	"slices"
)

// AnotherExports reports whether a file of another name, among all that are open, defines a name for the loader.
func (m *Module) AnotherExports(name string) bool {
	return slices.ContainsFunc(m.owner.all, func(other *Module) bool {
		return other.File.Path != m.File.Path && other.exports(name)
	})
}

func (m *Module) exports(name string) bool {
	table := m.File.SymbolTable(elf.SHT_DYNSYM)
	for s := range table.Defined() {
		if string(table.Name(s)) == name {
			return true
		}
	}
	return false
}
