package symtab

import (
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Binding is what the dynamic linker makes a stub or a word lead to: a name, or else one of the file's own addresses.
type Binding struct {
	Name string
	Own  uint64
	// IsChosen says that Own is an ifunc, whose result the loader takes.
	IsChosen bool
}

func (s *Stubs) bindingOf(r relocation) Binding {
	if r.symbol == 0 {
		return Binding{Own: r.addend, IsChosen: r.isChosen}
	}
	return Binding{Name: s.nameOf(r)}
}

// At returns the stub that holds an address.
func (s *Stubs) At(addr uint64) (start, end uint64, to Binding, ok bool) {
	i := s.ranges.First(addr)
	if i < 0 {
		return 0, 0, to, false
	}
	return s.ranges[i].Start, s.ranges[i].End, s.bindingOf(s.targets[s.ranges[i].ID]), true
}

// Slot returns what a word of the global offset table leads to. Any other word is a variable.
func (s *Stubs) Slot(file *elf.File, addr uint64) (to Binding, ok bool) {
	table := file.Section(".got")
	if table == nil || addr-table.Addr >= table.Size {
		return to, false
	}
	if s.slots == nil {
		s.slots = map[uint64]relocation{}
		for r := range relocationsIn(file, ".rela.dyn") {
			if r.slot-table.Addr < table.Size {
				s.slots[r.slot] = r
			}
		}
	}
	if r, isRelocated := s.slots[addr]; isRelocated {
		return s.bindingOf(r), true
	}
	word := wire.NewReader(file.BytesAt(addr))
	to.Own = word.Uint(file.WordSize)
	return to, to.Own != 0
}
