package flow

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/exidx"
	"github.com/truestack-dev/truestack/internal/format/interval"
)

// ELF describes a file by its symbols and sections, which it reads when they are first needed.
// Where there are no symbols, the functions that the tables describe bound the gaps; a table
// may be nil.
func ELF(file *elf.File, tables ...func() *cfi.Table) Module {
	functions := sync.OnceValue(func() []Extent { return functionSymbols(file) })
	slots := sync.OnceValue(func() map[uint64]bool { return neverReturningSlots(file) })
	index := exidx.Of(file)
	var data func(uint64) uint64
	if file.Machine == stdelf.EM_ARM || file.Machine == stdelf.EM_AARCH64 {
		marked := sync.OnceValue(func() []Extent { return dataSymbols(file) })
		data = func(addr uint64) uint64 {
			all := marked()
			if i := sort.Search(len(all), func(i int) bool { return all[i].End > addr }); i < len(all) && all[i].contains(addr) {
				return all[i].End
			}
			return 0
		}
	}
	return Module{
		Data:         data,
		Entry:        file.FirstInstruction(file.Entry),
		NeverReturns: func(slot uint64) bool { return slots()[slot] },
		Extent: func(addr uint64) Extent {
			extent := amongSymbols(functions(), sectionAt(file, addr), addr)
			for _, table := range tables {
				if extent.Kind == Gap && table() != nil {
					extent = amongDescriptions(table(), extent, addr)
				}
			}
			if start, end := index.Bounds(addr); extent.Kind == Gap && start <= addr && addr < end {
				extent.Start, extent.End = max(extent.Start, start), min(extent.End, end)
			}
			return extent
		},
	}
}

func sectionAt(file *elf.File, addr uint64) Extent {
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&stdelf.SHF_EXECINSTR != 0 && addr-s.Addr < s.Size {
			return Extent{Start: s.Addr, End: s.Addr + s.Size}
		}
	}
	return Extent{End: math.MaxUint64}
}

// functionSymbols returns one extent for each start, in order. Those of unknown size are empty.
func functionSymbols(file *elf.File) []Extent {
	var all []interval.Range
	for _, kind := range []stdelf.SectionType{stdelf.SHT_SYMTAB, stdelf.SHT_DYNSYM} {
		table := file.SymbolTable(kind)
		all = slices.Grow(all, table.Len())
		for s := range table.Defined() {
			if s.Type != stdelf.STT_FUNC && s.Type != stdelf.STT_GNU_IFUNC {
				continue
			}
			start := file.FirstInstruction(s.Value)
			r := interval.Range{Start: start, End: start + s.Size, ID: uint32(Function)}
			if kind == stdelf.SHT_SYMTAB {
				if _, isPart := elf.WholeOf(table.Name(s)); isPart {
					r.ID = uint32(Part)
				}
			}
			all = append(all, r)
		}
	}
	sorted, starts := interval.NewSet(all), 0
	for i, r := range sorted {
		if i == 0 || sorted[i-1].Start != r.Start {
			starts++
		}
	}
	extents := make([]Extent, 0, starts) // it is kept, and large
	for _, r := range sorted {
		extent := Extent{Start: r.Start, End: r.End, Kind: ExtentKind(r.ID)}
		if last := len(extents) - 1; last < 0 || extents[last].Start != r.Start {
			extents = append(extents, extent)
		} else if r.End > extents[last].End {
			extents[last] = extent
		}
	}
	return extents
}

// dataSymbols returns, in order, what Arm's mapping symbols mark as data, or as instructions that
// are not Thumb's.
func dataSymbols(file *elf.File) []Extent {
	type mark struct {
		addr   uint64
		isData bool
	}
	var marks []mark
	table := file.SymbolTable(stdelf.SHT_SYMTAB)
	for s := range table.Defined() {
		if s.Type != stdelf.STT_NOTYPE || sectionAt(file, s.Value).End == math.MaxUint64 {
			continue
		}
		switch name, _, _ := bytes.Cut(table.Name(s), []byte(".")); string(name) {
		case "$d", "$a":
			marks = append(marks, mark{s.Value, true})
		case "$t", "$x":
			marks = append(marks, mark{s.Value, false})
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.addr, b.addr) })
	var extents []Extent
	for i, m := range marks {
		end := sectionAt(file, m.addr).End
		if i+1 < len(marks) {
			end = min(end, marks[i+1].addr)
		}
		if m.isData && end > m.addr && (i == 0 || marks[i-1].addr != m.addr || marks[i-1].isData) {
			extents = append(extents, Extent{Start: m.addr, End: end})
		}
	}
	return extents
}

func amongSymbols(symbols []Extent, gap Extent, addr uint64) Extent {
	i := sort.Search(len(symbols), func(i int) bool { return symbols[i].Start > addr })
	if i < len(symbols) {
		gap.End = min(gap.End, symbols[i].Start)
	}
	if i == 0 {
		return gap
	}
	switch symbol := symbols[i-1]; {
	case symbol.contains(addr):
		return symbol
	case symbol.Start == symbol.End && symbol.Start >= gap.Start && symbol.Kind == Function:
		return Extent{Start: symbol.Start, End: gap.End, Kind: entered}
	default:
		gap.Start = max(gap.Start, symbol.End)
		return gap
	}
}

func amongDescriptions(table *cfi.Table, gap Extent, addr uint64) Extent {
	i := table.Search(addr)
	if i < table.Len() {
		if next, ok := table.At(i); ok {
			gap.End = min(gap.End, next.Start)
		}
	}
	if i == 0 {
		return gap
	}
	if previous, ok := table.At(i - 1); ok && addr < previous.End {
		return Extent{Start: previous.Start, End: previous.End, Kind: Described}
	} else if ok {
		gap.Start = max(gap.Start, previous.End)
	}
	return gap
}

// neverReturningSlots finds the words that the dynamic linker fills with such functions.
func neverReturningSlots(file *elf.File) map[uint64]bool {
	slots := map[uint64]bool{}
	symbols := file.SymbolTable(stdelf.SHT_DYNSYM)
	for section := range file.RelocationSections() {
		if section.Flags&stdelf.SHF_ALLOC == 0 {
			continue
		}
		for r := range file.Relocations(section) {
			if r.Symbol != 0 && isNeverReturning(string(symbols.Name(symbols.At(int(r.Symbol))))) {
				slots[r.Slot] = true
			}
		}
	}
	return slots
}

func isNeverReturning(name string) bool {
	switch name {
	case "abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "thrd_exit", "err", "errx", "verr", "verrx",
		"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__libc_start_main", "__stack_chk_fail", "__chk_fail",
		"__assert_fail", "__assert_perror_fail", "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_bad_cast",
		"__cxa_bad_typeid", "__cxa_call_unexpected", "__cxa_throw_bad_array_new_length", "_ZSt9terminatev":
		return true
	}
	return strings.HasPrefix(name, "_ZSt") && strings.Contains(name, "__throw_")
}
