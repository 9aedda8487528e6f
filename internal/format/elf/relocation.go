package elf

import (
	"debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Relocation says what belongs in one word of a file.
type Relocation struct {
	Slot, Addend uint64 // a section of type REL has no addends
	Symbol, Kind uint32
}

// Relocations yields those of a section, which may be nil.
func (f *File) Relocations(section *Section) iter.Seq[Relocation] {
	return func(yield func(Relocation) bool) {
		for r := wire.NewReader(f.RawData(section)); r.Len() > 0; {
			entry := Relocation{Slot: r.Uint(f.WordSize)}
			if info := r.Uint(f.WordSize); f.WordSize == 8 {
				entry.Symbol, entry.Kind = elf.R_SYM64(info), elf.R_TYPE64(info)
			} else {
				entry.Symbol, entry.Kind = elf.R_SYM32(uint32(info)), elf.R_TYPE32(uint32(info))
			}
			if section.Type != elf.SHT_REL {
				entry.Addend = r.Uint(f.WordSize)
			}
			if r.Failed() || !yield(entry) {
				return
			}
		}
	}
}

// RelocationSections yields those that fit in the file together. Sections may overlap, and their sum would bound no work.
func (f *File) RelocationSections() iter.Seq[*Section] {
	return func(yield func(*Section) bool) {
		budget := uint64(len(f.Data))
		for i := range f.Sections {
			s := &f.Sections[i]
			if s.Type != elf.SHT_RELA && s.Type != elf.SHT_REL || s.Size > budget {
				continue
			}
			budget -= s.Size
			if !yield(s) {
				return
			}
		}
	}
}
