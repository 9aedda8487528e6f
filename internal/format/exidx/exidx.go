// Package exidx reads 32-bit Arm's exception index, .ARM.exidx with .ARM.extab, into rules.
//
// An entry undoes a function's whole prologue, so it holds at calls but not at every instruction. It
// has no end either: it covers whatever lies before the next entry.
package exidx

import (
	stdelf "debug/elf"
	"encoding/binary"
	"math"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const entrySize = 8

// A Table is an index.
type Table struct {
	index []byte
	addr  uint64
	text  arch.Text
}

// New returns the index that is loaded at addr. Text holds the entries that do not fit in it.
func New(index []byte, addr uint64, text arch.Text) *Table { return &Table{index, addr, text} }

// Of returns a file's index, which is empty if it has none.
func Of(file *elf.File) *Table {
	if file.Machine != stdelf.EM_ARM {
		return &Table{}
	}
	// Linker scripts give the section names of their own.
	const sectionType = stdelf.SHT_LOPROC + 1
	for i := range file.Sections {
		if section := &file.Sections[i]; section.Type == sectionType && section.Size > 0 {
			return New(file.RawData(section), section.Addr, file)
		}
	}
	if segment := file.Segment(stdelf.PT_ARM_EXIDX); segment != nil {
		return New(file.SegmentData(segment), segment.Addr, file)
	}
	return &Table{}
}

// Len returns the number of entries.
func (t *Table) Len() int { return len(t.index) / entrySize }

// pointer reads a word of the index as a 31-bit offset from itself.
func (t *Table) pointer(offset int) uint64 {
	return uint64(uint32(t.addr) + uint32(offset) + uint32(int32(binary.LittleEndian.Uint32(t.index[offset:]))<<1>>1))
}

func (t *Table) start(i int) uint64 { return t.pointer(i*entrySize) &^ 1 }

// search returns the number of entries that start at or before addr.
func (t *Table) search(addr uint64) int {
	return sort.Search(t.Len(), func(i int) bool { return t.start(i) > addr })
}

// Bounds returns the starts of the entries on both sides of addr. No function crosses either.
func (t *Table) Bounds(addr uint64) (start, end uint64) {
	i := t.search(addr)
	end = math.MaxUint64
	if i < t.Len() {
		end = t.start(i)
	}
	if i > 0 {
		start = t.start(i - 1)
	}
	return start, end
}

// Rule returns the rule for the calls of the function at addr, or nil.
func (t *Table) Rule(addr uint64) *unwind.Rule {
	if i := t.search(addr); i > 0 {
		if program, ok := t.program(i - 1); ok {
			return run(program)
		}
	}
	return nil
}

// program returns an entry's unwinding instructions.
func (t *Table) program(i int) ([]byte, bool) {
	const cannotUnwind, compact = 1, 0x80
	at := i*entrySize + 4
	words := t.index[at : at+4]
	if binary.LittleEndian.Uint32(words) == cannotUnwind {
		return nil, false
	}
	if words[3] < compact {
		_, words = arch.Around(t.text, t.pointer(at))
	}
	if len(words) < 4 {
		return nil, false
	}
	skip, more := 1, 0
	switch model := words[3]; {
	case model == compact:
	case model == compact+1, model == compact+2:
		skip, more = 2, int(words[2])
	case model < compact && len(words) >= 8:
		// The address of a personality routine. Those of GCC and LLVM count their words after it.
		words, more = words[4:], int(words[7])
	default:
		return nil, false
	}
	if len(words) < 4*(1+more) {
		return nil, false
	}
	var program []byte
	for i := range 1 + more {
		program = binary.BigEndian.AppendUint32(program, binary.LittleEndian.Uint32(words[4*i:]))
	}
	return program[skip:], true
}
