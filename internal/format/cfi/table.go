// Package cfi reads DWARF call frame information, from .eh_frame and .debug_frame, into rules.
package cfi

import (
	"cmp"
	stdelf "debug/elf"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Table is one section of frame descriptions. It is not safe for concurrent use.
type Table struct {
	cpu     *unwind.CPU
	data    []byte
	addr    uint64 // of data, for pc-relative pointers
	isDebug bool

	// The linker's search table, if there is a usable one: pairs of 32-bit offsets from headerAddr.
	header     []byte
	headerAddr uint64
	// Otherwise, one built on first use.
	index   []indexEntry
	indexed bool
	// keepZero says that address 0 holds code. Elsewhere it marks a function that the linker discarded.
	keepZero bool

	cies  map[uint64]*cie
	rules map[string]*unwind.Rule // by row: a large program has only some thousands of different ones
}

type indexEntry struct{ start, offset uint64 }

// NewEHFrame returns the table in data, which is in the form of .eh_frame and loaded at addr.
func NewEHFrame(cpu *unwind.CPU, data []byte, addr uint64) *Table {
	return &Table{cpu: cpu, data: data, addr: addr, cies: map[uint64]*cie{}, rules: map[string]*unwind.Rule{}}
}

// EHFrame returns a file's .eh_frame, or nil. It needs either the section or its header's segment.
func EHFrame(cpu *unwind.CPU, file *elf.File) *Table {
	var t *Table
	if section := file.Section(".eh_frame"); section != nil {
		t = NewEHFrame(cpu, file.RawData(section), section.Addr)
	}
	segment := file.Segment(stdelf.PT_GNU_EH_FRAME)
	if segment == nil {
		return t
	}
	p := pointerReader{Reader: wire.NewReader(file.SegmentData(segment)), addr: segment.Addr, wordSize: cpu.WordSize}
	version, frameEncoding, countEncoding, tableEncoding := p.U8(), p.U8(), p.U8(), p.U8()
	frameAddr := p.pointer(frameEncoding)
	if version != 1 || p.Failed() {
		return t
	}
	if t == nil {
		t = NewEHFrame(cpu, file.BytesAt(frameAddr), frameAddr)
	}
	if countEncoding != encodingOmit && tableEncoding == encodingDataRelative|encodingSigned4 {
		if count := p.pointer(countEncoding); count <= uint64(p.Len()/8) {
			t.header, t.headerAddr = p.Bytes(8*count), segment.Addr
		}
	}
	return t
}

// DebugFrame returns a file's .debug_frame, or nil.
func DebugFrame(cpu *unwind.CPU, file *elf.File) (*Table, error) {
	data, err := file.SectionData(".debug_frame")
	if len(data) == 0 {
		return nil, err
	}
	t := NewEHFrame(cpu, data, 0)
	t.isDebug = true
	t.keepZero = slices.ContainsFunc(file.Sections, func(s elf.Section) bool {
		return s.Addr == 0 && s.Size > 0 && s.Flags&stdelf.SHF_EXECINSTR != 0
	})
	return t, nil
}

// Len returns the number of functions that the table describes.
func (t *Table) Len() int {
	if len(t.header) > 0 {
		return len(t.header) / 8
	}
	if !t.indexed {
		t.buildIndex()
	}
	return len(t.index)
}

// At returns the i'th function in address order, unless its description is damaged.
func (t *Table) At(i int) (FDE, bool) { return t.parseFDE(t.entry(i).offset) }

// Search returns the number of functions that start at or before addr.
func (t *Table) Search(addr uint64) int {
	return sort.Search(t.Len(), func(i int) bool { return t.entry(i).start > addr })
}

// Find returns the description of the function that holds addr.
func (t *Table) Find(addr uint64) (FDE, bool) {
	// An empty function shares its start with the next one.
	const maxSharingStart = 8
	after := t.Search(addr)
	for i := after - 1; i >= max(0, after-maxSharingStart) && t.entry(i).start == t.entry(after-1).start; i-- {
		if fde, ok := t.At(i); ok && fde.Start <= addr && addr < fde.End {
			return fde, true
		}
	}
	return FDE{}, false
}

func (t *Table) entry(i int) indexEntry {
	if len(t.header) == 0 {
		return t.index[i]
	}
	field := func(offset int) uint64 {
		return t.headerAddr + uint64(int32(binary.LittleEndian.Uint32(t.header[8*i+offset:])))
	}
	return indexEntry{start: field(0), offset: field(4) - t.addr}
}

func (t *Table) buildIndex() {
	t.indexed = true
	for offset := uint64(0); offset < uint64(len(t.data)); {
		record, ok := t.record(offset)
		// A zero length ends .eh_frame; in .debug_frame it is padding.
		if !ok && (!t.isDebug || record.next <= offset) {
			break
		}
		if fde, ok := t.parseFDE(offset); ok && fde.Start < fde.End && (fde.Start != 0 || t.keepZero) {
			t.index = append(t.index, indexEntry{fde.Start, offset})
		}
		offset = record.next
	}
	slices.SortStableFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}
