package elf

import (
	"debug/elf"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// LinkInPlace turns a 64-bit object file whose sections have been given addresses, as a JIT hands
// one to a debugger, into a linked file. It writes to Data, and applies only the relocations that
// debug data and unwind tables use.
func (f *File) LinkInPlace() {
	if f.Type != elf.ET_REL || f.WordSize != 8 {
		return
	}
	f.Type = elf.ET_EXEC
	symbols := f.SymbolTable(elf.SHT_SYMTAB)
	for i := range symbols.Len() {
		const valueOffset = 8
		if s := symbols.At(i); int(s.Section) < len(f.Sections) {
			binary.LittleEndian.PutUint64(symbols.entries[i*elf.Sym64Size+valueOffset:], s.Value+loadAddress(&f.Sections[s.Section]))
		}
	}
	for s := range f.RelocationSections() {
		if s.Type == elf.SHT_RELA && int(s.Info) < len(f.Sections) {
			f.relocate(&f.Sections[s.Info], s, &symbols)
		}
	}
}

// loadAddress is 0 for debug sections, which refer to each other by offset wherever a JIT has put them.
func loadAddress(s *Section) uint64 {
	if s.Flags&elf.SHF_ALLOC == 0 {
		return 0
	}
	return s.Addr
}

func (f *File) relocate(section, relocations *Section, symbols *SymbolTable) {
	data := f.RawData(section)
	for r := range f.Relocations(relocations) {
		size, relative := relocationForm(f.Machine, r.Kind)
		value := symbols.At(int(r.Symbol)).Value + r.Addend
		if relative {
			value -= section.Addr + r.Slot
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], value)
		copy(wire.Slice(data, r.Slot, size), word[:])
	}
}

// relocationForm gives a size of 0 for other kinds.
func relocationForm(machine elf.Machine, kind uint32) (size uint64, relative bool) {
	is := func(x86 elf.R_X86_64, arm elf.R_AARCH64) bool {
		return machine == elf.EM_X86_64 && kind == uint32(x86) || machine == elf.EM_AARCH64 && kind == uint32(arm)
	}
	switch {
	case is(elf.R_X86_64_64, elf.R_AARCH64_ABS64):
		return 8, false
	case is(elf.R_X86_64_32, elf.R_AARCH64_ABS32):
		return 4, false
	case is(elf.R_X86_64_PC64, elf.R_AARCH64_PREL64):
		return 8, true
	case is(elf.R_X86_64_PC32, elf.R_AARCH64_PREL32):
		return 4, true
	}
	return 0, false
}
