package jit

import (
	"cmp"
	stdelf "debug/elf"
	"fmt"
	"sync"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// An object is an ELF image that a JIT has made for debuggers.
type object struct {
	symbols *symbols.Table
	tables  func() []*cfi.Table
}

// inObject is the description of one of its functions.
type inObject struct {
	*object
	addr uint64
	name string
}

func (g *gdbSource) functionsOf(image []byte) (functions []codemap.Range[*function]) {
	file, err := elf.Parse("an object that a JIT lists for debuggers", image)
	if err == nil && file.Machine != g.target.CPU.Machine() {
		err = fmt.Errorf("%s is for %v", file.Path, file.Machine)
	}
	if err != nil {
		g.target.Warn(err)
		return nil
	}
	file.LinkInPlace()
	layout := g.target.CPU.Layout()
	o := &object{symbols: symbols.New(file, symbols.Options{Offline: true})}
	o.tables = sync.OnceValue(func() []*cfi.Table {
		debug, _ := cfi.DebugFrame(layout, file) // analysis stands in for a damaged table
		return []*cfi.Table{cfi.EHFrame(layout, file), debug}
	})
	table := file.SymbolTable(stdelf.SHT_SYMTAB)
	for symbol := range table.Defined() {
		if symbol.Type == stdelf.STT_FUNC {
			functions = append(functions, g.newRange(&inObject{o, symbol.Value, string(table.Name(symbol))}, symbol.Value, symbol.Size))
		}
	}
	return functions
}

func (f *inObject) instructions() []byte { return nil }

func (f *inObject) symbols(offset uint64) []stack.Symbol {
	found := f.object.symbols.Symbols(f.addr+offset, 0)
	if len(found) == 0 {
		return []stack.Symbol{symbolNamed(f.name)}
	}
	if physical := &found[len(found)-1]; physical.Function == f.name {
		named := symbolNamed(f.name)
		physical.Function, physical.Linkage, physical.File = named.Function, named.Linkage, cmp.Or(physical.File, named.File)
	}
	return found
}

func (f *inObject) frames() (cfi.FDE, uint64, bool) {
	for _, table := range f.tables() {
		if table != nil {
			if fde, ok := table.Find(f.addr); ok {
				return fde, f.addr, true
			}
		}
	}
	return cfi.FDE{}, 0, false
}
