package wasm

import (
	stdelf "debug/elf"
	"io"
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

// debugSections gathers a module's DWARF.
type debugSections struct {
	names    []string
	contents []*io.SectionReader
}

func (d *debugSections) add(name string, contents *io.SectionReader) {
	d.names = append(d.names, name)
	d.contents = append(d.contents, contents)
}

// read gives them the form that their reader takes. A section that does not fit in the budget stays empty.
func (d *debugSections) read(from *loader) *elf.File {
	var size int64
	for _, contents := range d.contents {
		if size+contents.Size() <= from.budget {
			size += contents.Size()
		}
	}
	file := &elf.File{Data: make([]byte, 0, size)}
	for i, name := range d.names {
		start := len(file.Data)
		file.Data = from.appendTo(file.Data, d.contents[i])
		file.Sections = append(file.Sections, elf.Section{Name: name, Offset: uint64(start), Size: uint64(len(file.Data) - start)})
	}
	return file
}

// openLines takes the size of the code section, in which DWARF's addresses are offsets.
func openLines(file *elf.File, codeSize int) *dwarf.Data {
	file.Sections = append(file.Sections, elf.Section{Type: stdelf.SHT_NOBITS, Flags: stdelf.SHF_EXECINSTR, Size: uint64(codeSize)})
	return dwarf.New(file, noLinks{}, &elf.Inflater{}, func(error) {}) // damage only costs lines
}

// noLinks finds no other file: a module in memory has no folder to look in.
type noLinks struct{}

func (noLinks) Supplement(_, _ string) *elf.File      { return nil }
func (noLinks) Split(_, _ string) iter.Seq[*elf.File] { return func(func(*elf.File) bool) {} }
