package firmware

import (
	"cmp"
	stdelf "debug/elf"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// A symbolIndex holds the extents of an image's functions and variables.
type symbolIndex struct {
	functions, variables spans
	labels               map[uint64]bool // the addresses of assembly's functions that have no size
}

// spans are in order of their starts.
type spans []span

func (s spans) at(addr uint64) (span, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].start > addr })
	if i == 0 || !s[i-1].contains(addr) {
		return span{}, false
	}
	return s[i-1], true
}

func indexSymbols(file *elf.File) (index symbolIndex) {
	index.labels = map[uint64]bool{}
	table := file.SymbolTable(stdelf.SHT_SYMTAB)
	for s := range table.Defined() {
		switch start := file.FirstInstruction(s.Value); {
		case s.Size > 0 && s.Type == stdelf.STT_FUNC:
			index.functions = append(index.functions, span{start, start + s.Size})
		case s.Size > 0 && s.Type == stdelf.STT_OBJECT:
			index.variables = append(index.variables, span{s.Value, s.Value + s.Size})
		case s.Section != stdelf.SHN_ABS && (s.Type == stdelf.STT_FUNC || s.Type == stdelf.STT_NOTYPE && s.Bind != stdelf.STB_LOCAL):
			index.labels[start] = true
		}
	}
	for _, list := range []spans{index.functions, index.variables} {
		slices.SortFunc(list, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	}
	return index
}

// FunctionNamed returns the file's address of a function.
func (im *Image) FunctionNamed(name string) (uint64, bool) {
	addr, ok := im.module.FunctionNamed(name)
	return im.file.FirstInstruction(addr), ok
}
