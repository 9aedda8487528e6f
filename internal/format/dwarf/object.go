package dwarf

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

type sectionID int

const (
	secInfo sectionID = iota
	secAbbrev
	secLine
	secStr
	secLineStr
	secStrOffsets
	secAddr
	secRanges
	secRngLists
	secAranges
	secLoc
	secLocLists
	sectionCount
)

var sectionNames = [sectionCount]string{
	".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_line_str", ".debug_str_offsets",
	".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_aranges", ".debug_loc", ".debug_loclists",
}

// An object is the debug sections of one file: the main one, a supplement, a .dwo or a .dwp.
type object struct {
	data     *Data
	file     *elf.File
	sections [sectionCount]elf.Contents

	units      map[uint64]*unit // nil for one that is damaged
	unitStarts []uint64         // as far as they are known; the last is the end of the one before
	abbrevs    map[abbrevKey]*abbrevTable

	supplement       *object
	soughtSupplement bool
}

func (d *Data) openObject(file *elf.File, suffix string) *object {
	o := &object{
		data: d, file: file, unitStarts: []uint64{0},
		units: map[uint64]*unit{}, abbrevs: map[abbrevKey]*abbrevTable{},
	}
	for id, name := range sectionNames {
		o.openSection(sectionID(id), file.Section(name+suffix))
	}
	// The size that a compressed section claims cannot be trusted; that of the file can.
	d.budget += 64 * int64(len(file.Data))
	d.objects = append(d.objects, o)
	return o
}

func (o *object) openSection(id sectionID, s *elf.Section) {
	o.sections[id].Close()
	var err error
	o.sections[id], err = o.file.Contents(s, o.data.inflater)
	if err != nil {
		o.data.warn(err)
	}
}

// at returns a reader at an offset in a section, with at least size bytes ready if it has them.
func (o *object) at(id sectionID, offset, size uint64) wire.Reader {
	if offset > o.sections[id].Size() {
		return wire.At(nil, 1)
	}
	return wire.At(o.sections[id].Upto(offset+size), offset)
}

// record returns a reader for the contents of a record that starts with its own length. Positions
// count from the start of the section.
func (o *object) record(id sectionID, offset uint64) (r wire.Reader, offsetSize uint8) {
	r, offsetSize = o.at(id, offset, 12), 4
	length := uint64(r.U32())
	if length == 0xffffffff {
		length, offsetSize = r.U64(), 8
	}
	if !r.Failed() && length <= o.sections[id].Size() {
		end := r.Pos() + length
		if data := o.sections[id].Upto(end); end <= uint64(len(data)) {
			return wire.At(data[:end], r.Pos()), offsetSize
		}
	}
	r.Fail()
	return r, offsetSize
}

func (o *object) stringAt(id sectionID, offset uint64) []byte {
	const longestString = 1 << 16
	r := o.at(id, offset, longestString)
	rest := r.Rest()
	if n := bytes.IndexByte(rest[:min(len(rest), longestString)], 0); n >= 0 {
		return rest[:n]
	}
	o.damaged("string", offset, errCut)
	return nil
}

// findNextUnit extends unitStarts by one, unless the section has ended.
func (o *object) findNextUnit() bool {
	last := o.unitStarts[len(o.unitStarts)-1]
	if last >= o.sections[secInfo].Size() {
		return false
	}
	r, _ := o.record(secInfo, last)
	if r.Failed() {
		o.damaged("unit", last, errCut)
		o.unitStarts = append(o.unitStarts, o.sections[secInfo].Size())
		return false
	}
	o.unitStarts = append(o.unitStarts, r.Pos()+uint64(r.Len()))
	return true
}

// unitOffsets returns the start of every unit.
func (o *object) unitOffsets() []uint64 {
	for more := true; more; {
		more = o.findNextUnit()
	}
	return o.unitStarts[:len(o.unitStarts)-1]
}

// unitHolding returns the unit that an entry lies in, or nil.
func (o *object) unitHolding(offset uint64) *unit {
	for o.unitStarts[len(o.unitStarts)-1] <= offset {
		if !o.findNextUnit() {
			return nil
		}
	}
	i, exact := slices.BinarySearch(o.unitStarts, offset)
	if exact {
		return nil
	}
	return o.unitAt(o.unitStarts[i-1])
}

// alt returns the supplementary file that this one shares entries and strings with, or nil.
func (o *object) alt() *object {
	if o.soughtSupplement {
		return o.supplement
	}
	o.soughtSupplement = true
	path, id := SupplementLink(o.file)
	if file := o.data.links.Supplement(path, id); file != nil {
		o.supplement = o.data.openObject(file, "")
		o.supplement.soughtSupplement = true
	} else {
		o.data.warn(fmt.Errorf("cannot find %q, which holds part of the debug data of %s", path, o.file.Path))
	}
	return o.supplement
}

// SupplementLink returns the path and the ID, in hex, of the supplementary file that a file names.
// A DWARF 5 supplement names itself, with an empty path.
func SupplementLink(file *elf.File) (path, id string) {
	if data, _ := file.SectionData(".gnu_debugaltlink"); data != nil {
		r := wire.NewReader(data)
		return string(r.CString()), hex.EncodeToString(r.Rest())
	}
	data, _ := file.SectionData(".debug_sup")
	r := wire.At(data, 3) // version, and whether this is the supplement
	return string(r.CString()), hex.EncodeToString(r.Bytes(r.ULEB()))
}
