package dwarf

import (
	"debug/elf"
	"slices"

	elffile "github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
)

// codeRanges tells real code from what the linker discarded. The debug data of that stays behind,
// at or near address 0, where it would lend its names to whatever is really there.
type codeRanges struct {
	sections interval.Set
	// Firmware can have a real function at address 0. Only its symbol tells it from the rest.
	functionAtZero bool
	sizeAtZero     uint64
}

func findCode(file *elffile.File) codeRanges {
	var ranges []interval.Range
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&elf.SHF_EXECINSTR != 0 {
			ranges = appendRange(ranges, s.Addr, s.Addr+s.Size, 0)
		}
	}
	c := codeRanges{sections: interval.NewSet(ranges)}
	if c.sections.First(0) < 0 {
		return c
	}
	table := file.SymbolTable(elf.SHT_SYMTAB)
	for s := range table.Defined() {
		if s.Type == elf.STT_FUNC && s.Value <= 1 && s.Section < elf.SHN_LORESERVE { // 1 is Thumb code at 0
			c.functionAtZero, c.sizeAtZero = true, max(c.sizeAtZero, s.Size)
		}
	}
	return c
}

func (c *codeRanges) discarded(r interval.Range) bool {
	return r.Start == 0 && !c.functionAtZero || c.sections.First(r.Start) < 0
}

func (c *codeRanges) discardedFunction(r interval.Range) bool {
	return c.discarded(r) || r.Start == 0 && c.sizeAtZero != 0 && r.End != c.sizeAtZero
}

// find returns the unit that describes addr, and the function there if it has one.
func (d *Data) find(addr uint64) (*unit, *body) {
	if d.code.sections.First(addr) < 0 {
		return nil, nil
	}
	u, b := d.findIn(d.listedUnits(), addr)
	if u == nil {
		return d.findIn(d.unlistedUnits(), addr)
	}
	return u, b
}

// findIn takes the first unit with a function at addr. Several units claim an address when the
// linker has merged their copies of a function.
func (d *Data) findIn(units interval.Set, addr uint64) (fallback *unit, _ *body) {
	for i := units.First(addr); i >= 0; i = units.Next(i, addr) {
		u := d.unitByID(units[i].ID)
		if u == nil {
			continue
		}
		table := u.bodyTable()
		if at := table.ranges.First(addr); at >= 0 {
			return u, table.body(table.ranges[at].ID)
		}
		if fallback == nil && !table.damaged {
			fallback = u
		}
	}
	return fallback, nil
}

func (d *Data) addUnit(offset uint64) uint32 {
	d.unitOffsets, d.unitsByID = append(d.unitOffsets, offset), append(d.unitsByID, nil)
	return uint32(len(d.unitOffsets) - 1)
}

func (d *Data) unitByID(id uint32) *unit {
	if d.unitsByID[id] == nil {
		d.unitsByID[id] = d.main.unitAt(d.unitOffsets[id])
	}
	return d.unitsByID[id]
}

// listedUnits returns the units that .debug_aranges places, which takes no reading of the units.
func (d *Data) listedUnits() interval.Set {
	if d.haveListed {
		return d.listed
	}
	d.haveListed = true
	var ranges []interval.Range
	for offset := uint64(0); offset < d.main.sections[secAranges].Size(); {
		r, offsetSize := d.main.record(secAranges, offset)
		version, unitOffset, size, segmentSize := r.U16(), r.Uint(int(offsetSize)), int(r.U8()), r.U8()
		if r.Failed() || version != 2 || size != 4 && size != 8 && size != 2 || segmentSize != 0 {
			d.main.damaged("address table", offset, errCut)
			break
		}
		r.Skip(-(r.Pos() - offset) & uint64(2*size-1))
		id, before := uint32(len(d.unitOffsets)), len(ranges)
		for r.Len() >= 2*size {
			start, length := r.Uint(size), r.Uint(size)
			if span := (interval.Range{Start: start, End: start + length, ID: id}); length > 0 && !d.code.discarded(span) {
				ranges = append(ranges, span)
			}
		}
		if len(ranges) > before {
			d.addUnit(unitOffset)
		}
		offset = r.Pos() + uint64(r.Len())
	}
	d.listed = interval.NewSet(ranges)
	return d.listed
}

// unlistedUnits returns the other units. By default clang lists none, so a program that mixes
// compilers has both kinds.
func (d *Data) unlistedUnits() interval.Set {
	if d.haveUnlisted {
		return d.unlisted
	}
	d.haveUnlisted = true
	d.listedUnits()
	listed := slices.Sorted(slices.Values(d.unitOffsets))
	var ranges []interval.Range
	var e entry
	for _, offset := range d.main.unitOffsets() {
		if _, isListed := slices.BinarySearch(listed, offset); isListed {
			continue
		}
		if u := d.main.unitAt(offset); u != nil && u.entryAt(u.root, &e) != nil && e.has&(1<<atHighPC|1<<atRanges) != 0 {
			ranges = u.appendRanges(ranges, &e, d.addUnit(offset))
		}
	}
	d.unlisted = interval.NewSet(slices.DeleteFunc(ranges, d.code.discarded))
	return d.unlisted
}
