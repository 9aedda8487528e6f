package symtab

import (
	"bytes"
	stdelf "debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// Stubs are the entries of a file's procedure linkage tables, which no symbol table names.
type Stubs struct {
	ranges  interval.Set
	targets []relocation
	symbols elf.SymbolTable
	slots   map[uint64]relocation // nil until it is needed
}

type relocation struct {
	slot, addend uint64
	symbol       uint32
	isChosen     bool
}

func (s *Stubs) nameOf(r relocation) string {
	return string(s.symbols.Name(s.symbols.At(int(r.symbol))))
}

// chosenKinds are the IRELATIVE relocations.
var chosenKinds = map[stdelf.Machine]uint32{
	stdelf.EM_X86_64: uint32(stdelf.R_X86_64_IRELATIVE), stdelf.EM_386: uint32(stdelf.R_386_IRELATIVE),
	stdelf.EM_AARCH64: uint32(stdelf.R_AARCH64_IRELATIVE), stdelf.EM_ARM: uint32(stdelf.R_ARM_IRELATIVE), stdelf.EM_RISCV: 58,
}

var stubSections = []string{".plt", ".plt.sec", ".plt.got", ".iplt"}

// InStubs reports whether addr lies in a procedure linkage table.
func InStubs(file *elf.File, addr uint64) bool {
	for _, name := range stubSections {
		if s := file.Section(name); s != nil && addr-s.Addr < s.Size {
			return true
		}
	}
	return false
}

// NewStubs finds where each stub of a file jumps to.
func NewStubs(file *elf.File) *Stubs {
	s := &Stubs{symbols: file.SymbolTable(stdelf.SHT_DYNSYM)}
	lazy := append(readRelocations(file, ".rela.plt"), readRelocations(file, ".rel.plt")...)
	if file.Machine == stdelf.EM_X86_64 {
		s.decodeAMD64(file, lazy)
	} else {
		s.countOff(file, lazy)
	}
	s.ranges = interval.NewSet(s.ranges)
	return s
}

func (s *Stubs) add(start, size uint64, target relocation) {
	s.ranges = append(s.ranges, interval.Range{Start: start, End: start + size, ID: uint32(len(s.targets))})
	s.targets = append(s.targets, target)
}

func readRelocations(file *elf.File, name string) (all []relocation) {
	for entry := range relocationsIn(file, name) {
		if name != ".rela.dyn" || entry.symbol != 0 {
			all = append(all, entry)
		}
	}
	return all
}

func relocationsIn(file *elf.File, name string) iter.Seq[relocation] {
	return func(yield func(relocation) bool) {
		chosen := chosenKinds[file.Machine]
		for r := range file.Relocations(file.Section(name)) {
			if !yield(relocation{slot: r.Slot, addend: r.Addend, symbol: r.Symbol, isChosen: r.Kind == chosen}) {
				return
			}
		}
	}
}

// decodeAMD64 reads each stub's first instruction, since linkers order and split the tables freely.
func (s *Stubs) decodeAMD64(file *elf.File, lazy []relocation) {
	const endbr64, bnd, jumpIndirect, push = "\xf3\x0f\x1e\xfa", "\xf2", "\xff\x25", "\x68"
	bySlot := map[uint64]relocation{}
	for _, r := range append(readRelocations(file, ".rela.dyn"), lazy...) {
		bySlot[r.slot] = r
	}
	for _, name := range stubSections {
		section := file.Section(name)
		data := file.RawData(section)
		size := 16
		if len(data) >= 8 && string(data[:2]) == jumpIndirect && data[6] != push[0] {
			size = 8
		}
		for offset := 0; offset+size <= len(data); offset += size {
			start := section.Addr + uint64(offset)
			code := bytes.TrimPrefix(bytes.TrimPrefix(data[offset:offset+size], []byte(endbr64)), []byte(bnd))
			if operand, ok := bytes.CutPrefix(code, []byte(jumpIndirect)); ok {
				r := wire.NewReader(operand)
				distance := uint64(int32(r.U32()))
				if target, ok := bySlot[start+uint64(size-r.Len())+distance]; ok {
					s.add(start, uint64(size), target)
				}
			} else if operand, ok := bytes.CutPrefix(code, []byte(push)); ok {
				r := wire.NewReader(operand)
				if i := int(r.U32()); i < len(lazy) {
					s.add(start, uint64(size), lazy[i])
				}
			}
		}
	}
}

// countOff pairs stubs with relocations in order, if the table has the size that implies.
func (s *Stubs) countOff(file *elf.File, lazy []relocation) {
	layouts := map[stdelf.Machine]struct{ header, entry uint64 }{
		stdelf.EM_386: {16, 16}, stdelf.EM_ARM: {20, 12}, stdelf.EM_AARCH64: {32, 16}, stdelf.EM_RISCV: {32, 16},
	}
	layout, section := layouts[file.Machine], file.Section(".plt")
	if section == nil || section.Size != layout.header+layout.entry*uint64(len(lazy)) {
		return
	}
	for i, target := range lazy {
		s.add(section.Addr+layout.header+uint64(i)*layout.entry, layout.entry, target)
	}
}

// Name returns "NAME@plt" and the start of the stub at addr, or "". A stub for one of the file's
// own indirect functions takes its name from the code table.
func (s *Stubs) Name(addr uint64, code *Table) (name string, start uint64) {
	i := s.ranges.First(addr)
	if i < 0 {
		return "", 0
	}
	if target := s.targets[s.ranges[i].ID]; target.symbol != 0 {
		name = s.nameOf(target)
	} else if m := code.Find(target.addend); m != None && target.addend != 0 {
		name = code.Name(m, "")
	}
	if name == "" {
		return "", 0
	}
	return name + "@plt", s.ranges[i].Start
}

// AppendBounds appends the start and end of every stub.
func (s *Stubs) AppendBounds(bounds []uint64) []uint64 { return s.ranges.AppendBounds(bounds) }

// WaysTo returns the addresses by which a file's code can call a function: its own, its stubs, and the
// words that the dynamic linker fills in with it.
func WaysTo(file *elf.File, function string) (ways []uint64) {
	if own, ok := file.LookupSymbol(function); ok {
		ways = append(ways, own.Value)
	}
	s := NewStubs(file)
	isWanted := func(r relocation) bool { return s.nameOf(r) == function }
	for _, stub := range s.ranges {
		if isWanted(s.targets[stub.ID]) {
			ways = append(ways, stub.Start)
		}
	}
	for _, r := range readRelocations(file, ".rela.dyn") {
		if isWanted(r) {
			ways = append(ways, r.slot)
		}
	}
	return ways
}
