// Package symtab names addresses from ELF symbol tables and PLT stubs. A symbol names only the
// bytes that it covers, so an address in a stripped function has no name rather than a wrong one.
package symtab

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A Kind is the symbols that a table holds.
type Kind int

// The kinds of table.
const (
	Code Kind = iota
	Data
)

// A Table is the symbols of one program, from any number of files. It reads them in place.
type Table struct {
	tables []elf.SymbolTable
	firsts []uint32 // the ID of each table's first entry
	ranges interval.Set

	internalNames map[string]Match            // nil until it is needed
	movedParts    map[string][]interval.Range // the same; by the name of their function
}

// New merges the symbol tables of a file and of its debug files, of which any may be nil.
func New(kind Kind, file *elf.File, debugFiles ...*elf.File) *Table {
	t := &Table{}
	for _, f := range append(slices.Clone(debugFiles), file) {
		if f == nil {
			continue
		}
		if table := f.SymbolTable(stdelf.SHT_SYMTAB); table.Len() > 0 {
			t.tables = append(t.tables, table)
		}
	}
	hasLocals := len(t.tables) > 0
	t.tables = append(t.tables, file.SymbolTable(stdelf.SHT_DYNSYM))
	var code, ranges []interval.Range
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&stdelf.SHF_EXECINSTR != 0 {
			code = append(code, interval.Range{Start: s.Addr, End: s.Addr + s.Size})
		}
	}
	if kind == Code {
		ranges = t.roomForAll()
	}
	sections, id := interval.NewSet(code), uint32(0)
	for i := range t.tables {
		table := &t.tables[i]
		t.firsts = append(t.firsts, id)
		for n := range table.Len() {
			if s := table.At(n); wanted(kind, table, s, sections) {
				if kind == Code {
					s.Value = file.FirstInstruction(s.Value)
				}
				ranges = append(ranges, interval.Range{Start: s.Value, End: max(s.Value, s.Value+s.Size), ID: id + uint32(n)})
			}
		}
		id += uint32(table.Len())
	}
	t.ranges = interval.NewSet(ranges)
	if !hasLocals || kind == Data {
		sections = nil
	}
	t.sizeTheSizeless(sections, file)
	return t
}

// roomForAll serves code, which most symbols are. Growing the list step by step would be a quarter of
// what a single lookup costs.
func (t *Table) roomForAll() []interval.Range {
	const maxTrusted = 1 << 20 // a sparse file can claim any number
	count := 0
	for i := range t.tables {
		count += t.tables[i].Len()
	}
	return make([]interval.Range, 0, min(count, maxTrusted))
}

func wanted(kind Kind, table *elf.SymbolTable, s elf.Symbol, code interval.Set) bool {
	if s.Section == stdelf.SHN_UNDEF || s.Section == stdelf.SHN_ABS || s.Section == stdelf.SHN_COMMON {
		return false
	}
	switch s.Type {
	case stdelf.STT_FUNC, stdelf.STT_GNU_IFUNC:
		return true
	case stdelf.STT_OBJECT:
		return kind == Data
	case stdelf.STT_NOTYPE:
		// Assembly labels count, but not the marks that say what kind of code follows.
		name := table.Name(s)
		return code.First(s.Value) >= 0 && len(name) > 0 && name[0] != '$' && !bytes.HasPrefix(name, []byte(".L"))
	}
	return false
}

// sizeTheSizeless lets hand-written code that declares no size run up to whatever is known to come
// next in one of the given sections. Elsewhere it gets one byte, and inside another symbol none.
func (t *Table) sizeTheSizeless(sections interval.Set, file *elf.File) {
	ends := map[int]uint64{}
	following := uint64(math.MaxUint64)
	for i, r := range slices.Backward(t.ranges) {
		if i+1 < len(t.ranges) && t.ranges[i+1].Start != r.Start {
			following = t.ranges[i+1].Start
		}
		if r.Start != r.End {
			continue
		}
		if holder := t.ranges.First(r.Start); holder >= 0 {
			if t.ranges[holder].Start == r.Start && t.symbol(r.ID).Type == stdelf.STT_FUNC {
				ends[i] = t.ranges[holder].End
			}
		} else if section := sections.First(r.Start); section >= 0 {
			ends[i] = min(following, sections[section].End, nextUnwindEntry(file, r.Start))
		} else {
			ends[i] = r.Start + 1
		}
	}
	for i, end := range ends {
		t.ranges[i].End = end
	}
	t.ranges = interval.NewSet(t.ranges)
}

func (t *Table) tableOf(id uint32) int {
	i := len(t.firsts) - 1
	for t.firsts[i] > id {
		i--
	}
	return i
}

func (t *Table) symbol(id uint32) elf.Symbol {
	i := t.tableOf(id)
	return t.tables[i].At(int(id - t.firsts[i]))
}

// A Match is the symbols that cover an address and start last: one, or several aliases.
type Match int32

// None is the Match of an address that no symbol covers.
const None Match = -1

// Find returns the symbols at addr.
func (t *Table) Find(addr uint64) Match { return Match(t.ranges.First(addr)) }

// Extent returns the addresses that a match covers.
func (t *Table) Extent(m Match) (start, size uint64) {
	return t.ranges[m].Start, t.ranges[m].End - t.ranges[m].Start
}

// AppendBounds appends every address at which the result of Find can change.
func (t *Table) AppendBounds(bounds []uint64) []uint64 { return t.ranges.AppendBounds(bounds) }

type alias struct {
	name     string
	local    bool
	obsolete bool // a version that new programs do not link to
	isPart   bool
}

// Name chooses among the aliases of a match, and drops its version and the suffixes of clones.
// If debug data names the function too, pass that as declared: where the linker has folded
// identical functions, it is the one that the source lines belong to.
func (t *Table) Name(m Match, declared string) string {
	best := t.bestAlias(m, declared)
	// A cold part has none of the aliases of its function, and the two must share one name.
	if best.isPart && best.name != "" && best.name[0] == '_' && !source.IsMangled(best.name) {
		if whole := t.named(best.name); whole != None {
			return t.bestAlias(whole, declared).name
		}
	}
	return best.name
}

// named returns the symbol of that name, which starts with an underscore, if there is just one.
func (t *Table) named(name string) Match {
	if t.internalNames == nil {
		t.internalNames = map[string]Match{}
		for _, r := range t.ranges {
			name := t.rawName(r.ID)
			if bytes.HasPrefix(name, []byte("_")) && !bytes.HasPrefix(name, []byte("_Z")) {
				m := t.Find(r.Start)
				if earlier, seen := t.internalNames[string(name)]; seen && earlier != m {
					m = None
				}
				t.internalNames[string(name)] = m
			}
		}
	}
	if m, found := t.internalNames[name]; found {
		return m
	}
	return None
}

func (t *Table) bestAlias(m Match, declared string) alias {
	const maxAliases = 1024
	var best alias
	for i := int(m); i >= max(0, int(m)-maxAliases) && t.ranges[i].Start == t.ranges[m].Start; i-- {
		if t.ranges[i].End == t.ranges[i].Start {
			continue
		}
		a := t.alias(t.ranges[i].ID)
		if a.name == declared && declared != "" && (declared[0] != '_' || source.IsMangled(declared)) {
			return a
		}
		if best.name == "" || a.name != "" && compareAliases(a, best) < 0 {
			best = a
		}
	}
	return best
}

func (t *Table) alias(id uint32) alias {
	s := t.symbol(id)
	name, version, versioned := bytes.Cut(t.tables[t.tableOf(id)].Name(s), []byte("@"))
	a := alias{name: source.TrimSuffixes(string(name)), local: s.Bind == stdelf.STB_LOCAL}
	a.obsolete, a.isPart = versioned && !bytes.HasPrefix(version, []byte("@")), len(a.name) < len(name)
	return a
}

// compareAliases puts first the name that programmers call: "malloc" before "__libc_malloc".
func compareAliases(a, b alias) int {
	rank := func(a alias) int {
		n := 0
		for n < len(a.name) && a.name[n] == '_' {
			n++
		}
		n *= 4
		if a.local {
			n += 2
		}
		if a.obsolete {
			n++
		}
		return n
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
}
