package wasm

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/stack"
)

// A row holds from its offset in the code section up to the next one's.
type row struct {
	offset uint64
	stack.Position
	endsSequence bool
}

// Position takes an offset in a function's body. It reports false if DWARF has no line for that.
func (m *Module) Position(function uint32, offset uint64) (stack.Position, bool) {
	body := uint64(function - m.imports)
	if body >= uint64(len(m.bodies)) {
		return stack.Position{}, false
	}
	if m.debug != nil {
		const maxRows = 1 << 22
		m.readLines(maxRows)
	}
	next := sort.Search(len(m.lines), func(i int) bool { return m.lines[i].offset > m.bodies[body]+offset })
	if next == 0 || m.lines[next-1].endsSequence || m.lines[next-1].offset < m.bodies[body] {
		return stack.Position{}, false
	}
	return m.lines[next-1].Position, true
}

// readLines keeps what comes before any damage.
func (m *Module) readLines(maxRows int) {
	defer func() {
		_ = recover() // the standard library's reader makes no promise for hostile input
		isEnd := func(r row) int {
			if r.endsSequence {
				return 0
			}
			return 1
		}
		slices.SortStableFunc(m.lines, func(a, b row) int { return cmp.Or(cmp.Compare(a.offset, b.offset), isEnd(a)-isEnd(b)) })
	}()
	d := m.debug
	m.debug = nil
	data, err := dwarf.New(d[".debug_abbrev"], nil, nil, d[".debug_info"], d[".debug_line"], nil, d[".debug_ranges"], d[".debug_str"])
	if err != nil {
		return
	}
	for name, section := range d {
		_ = data.AddSection(name, section) // it ignores those that it has no use for
	}
	// No sound table takes more steps than it has bytes. At some damage the library gives the same entry for ever.
	steps := len(d[".debug_info"]) + len(d[".debug_line"])
	for units := data.Reader(); len(m.lines) < maxRows && steps > 0; units.SkipChildren() {
		steps--
		unit, err := units.Next()
		if unit == nil || err != nil {
			return
		}
		if table, _ := data.LineReader(unit); table != nil {
			steps -= len(table.Files()) + m.addRows(table, maxRows)
		}
	}
}

// addRows returns how many it has read, which includes those that it has dropped.
func (m *Module) addRows(table *dwarf.LineReader, most int) (read int) {
	defer func() {
		// In a table that is cut short, nothing says how far the last row holds.
		if len(m.lines) > 0 {
			m.lines[len(m.lines)-1].endsSequence = true
		}
	}()
	var entry dwarf.LineEntry
	isFirst, isDiscarded := true, false
	for ; len(m.lines) < most && table.Next(&entry) == nil; read++ {
		if isFirst { // the linker puts what it has dropped at 0, or near the highest address
			isDiscarded = entry.Address == 0 || entry.Address >= 1<<32-2
		}
		isFirst = entry.EndSequence
		if !isDiscarded && entry.File != nil {
			m.lines = append(m.lines, row{entry.Address, stack.Position{File: entry.File.Name, Line: entry.Line, Column: entry.Column}, entry.EndSequence})
		}
	}
	return read
}
