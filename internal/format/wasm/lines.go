package wasm

import (
	stdelf "debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/stack"
)

// Position takes an offset in a function's body. It reports false if DWARF has no line for that.
func (m *Module) Position(function uint32, offset uint64) (stack.Position, bool) {
	body := uint64(function - m.imports)
	if body >= uint64(len(m.bodies)) {
		return stack.Position{}, false
	}
	frames := m.lines.AppendFrames(nil, m.bodies[body]+offset)
	if len(frames) == 0 || frames[0].File == "" {
		return stack.Position{}, false
	}
	return stack.Position{File: frames[0].File, Line: int(frames[0].Line), Column: int(frames[0].Column)}, true
}

// debugSections gathers a module's DWARF in the form that its reader takes.
type debugSections struct{ file elf.File }

func (d *debugSections) add(name string, data []byte) {
	d.file.Sections = append(d.file.Sections, elf.Section{Name: name, Offset: uint64(len(d.file.Data)), Size: uint64(len(data))})
	d.file.Data = append(d.file.Data, data...)
}

// open takes the size of the code section, in which DWARF's addresses are offsets.
func (d *debugSections) open(codeSize int) *dwarf.Data {
	d.file.Sections = append(d.file.Sections, elf.Section{Type: stdelf.SHT_NOBITS, Flags: stdelf.SHF_EXECINSTR, Size: uint64(codeSize)})
	return dwarf.New(&d.file, noLinks{}, &elf.Inflater{}, func(error) {}) // damage only costs lines
}

// noLinks finds no other file: a module in memory has no folder to look in.
type noLinks struct{}

func (noLinks) Supplement(_, _ string) *elf.File      { return nil }
func (noLinks) Split(_, _ string) iter.Seq[*elf.File] { return func(func(*elf.File) bool) {} }
