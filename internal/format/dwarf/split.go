package dwarf

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A contribution is where one unit's parts start in the sections of a .dwp file.
type contribution struct{ info, abbrev, strOffsets, rngLists, locLists uint64 }

// A packageFile is a .dwp file: many split units, with an index by their IDs.
type packageFile struct {
	object *object
	index  []byte
}

// withEntries returns the unit that has u's entries: its split unit, or else u itself.
func (u *unit) withEntries() *unit {
	if u.split != nil {
		return u.split
	}
	if !u.dwoName.present() {
		return u
	}
	d, name := u.object.data, u.string(u.dwoName)
	for file := range d.links.Split(name, u.string(u.compDir)) {
		if file.Section(".debug_cu_index") != nil {
			u.split = u.findInPackage(file)
		} else {
			u.split = u.findInObject(file)
		}
		if u.split != nil {
			return u.split
		}
	}
	d.warn(fmt.Errorf("cannot find a matching %s, or a .dwp file, with the inline frames of %s", name, u.object.file.Path))
	u.split = u
	return u
}

func (u *unit) findInObject(file *elf.File) *unit {
	// With type units, gcc leaves several sections of this name.
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Name == ".debug_info.dwo" || s.Name == ".zdebug_info.dwo" {
			o := u.object.data.openObject(file, ".dwo")
			o.openSection(secInfo, s)
			for _, offset := range o.unitOffsets() {
				if split := u.adopt(o, contribution{info: offset}); split != nil {
					return split
				}
			}
		}
	}
	return nil
}

func (u *unit) findInPackage(file *elf.File) *unit {
	d := u.object.data
	p := d.packages[file]
	if p == nil {
		p = &packageFile{object: d.openObject(file, ".dwo")}
		var err error
		p.index, err = file.SectionData(".debug_cu_index")
		if err != nil {
			d.warn(err)
		}
		d.packages[file] = p
	}
	if parts, ok := p.find(u.dwoID); ok {
		return u.adopt(p.object, parts)
	}
	return nil
}

// adopt returns the unit at a contribution if it is the other half of the skeleton u.
func (u *unit) adopt(o *object, parts contribution) *unit {
	split, err := o.parseUnit(parts.info, parts.abbrev)
	if err != nil {
		o.damaged("unit", parts.info, err)
		return nil
	}
	if split.dwoID != u.dwoID {
		return nil
	}
	split.skeleton, split.base = u, u.base
	split.strOffsetsBase = parts.strOffsets
	if split.version >= 5 {
		split.strOffsetsBase += 2 * uint64(split.offsetSize)
		split.rangesBase, split.locsBase = parts.rngLists+split.listHeaderSize(), parts.locLists+split.listHeaderSize()
	}
	o.units[parts.info] = split
	return split
}

// find looks a unit up in the index, which is a hash table of row numbers and then the rows.
func (p *packageFile) find(id uint64) (parts contribution, ok bool) {
	r := wire.NewReader(p.index)
	version, columns, _, slots := r.U32(), uint64(r.U32()), r.U32(), uint64(r.U32())
	ids, rows, kinds := r.Bytes(8*slots), r.Bytes(4*slots), wire.NewReader(r.Bytes(4*columns))
	if r.Failed() {
		return parts, false
	}
	for probe := range slots {
		slot := (id + probe*(id>>32|1)) & (slots - 1)
		slotID, slotRow := wire.At(ids, 8*slot), wire.At(rows, 4*slot)
		row := uint64(slotRow.U32())
		if row == 0 {
			break
		}
		if slotID.U64() != id {
			continue
		}
		r.Skip((row - 1) * 4 * columns)
		for range columns {
			const info, abbrev, locLists, strOffsets, rngLists = 1, 3, 5, 6, 8
			switch kind, offset := kinds.U32(), uint64(r.U32()); {
			case kind == info:
				parts.info = offset
			case kind == abbrev:
				parts.abbrev = offset
			case kind == strOffsets:
				parts.strOffsets = offset
			case kind == locLists:
				parts.locLists = offset
			case kind == rngLists && version == 5:
				parts.rngLists = offset
			}
		}
		return parts, !r.Failed()
	}
	return parts, false
}
