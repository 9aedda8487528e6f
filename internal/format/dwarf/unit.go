package dwarf

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"unsafe"

	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A unit is one compilation's entries.
type unit struct {
	format
	object  *object
	info    []byte // the section, up to the end of the unit
	offset  uint64 // of the header
	root    uint64 // of the first entry
	abbrevs *abbrevTable

	language                                       uint16
	base                                           uint64 // what range lists count from
	strOffsetsBase, addrBase, rangesBase, locsBase uint64
	stmtList, compDir, dwoName                     value
	dwoID                                          uint64
	skeleton                                       *unit // set in a split unit
	split                                          *unit // set in a skeleton, once it has been sought

	lines     *lineTable
	bodies    *bodyTable
	functions map[uint64]*Function // by entry offset
	scopes    interval.Set         // by entry offset
}

// The kinds of unit whose header has more fields.
const (
	unitType = 2 + iota
	_
	unitSkeleton
	unitSplitCompile
	unitSplitType
)

// unitAt returns the unit whose header is at an offset, or nil if it is damaged.
func (o *object) unitAt(offset uint64) *unit {
	u, known := o.units[offset]
	if !known {
		var err error
		u, err = o.parseUnit(offset, 0)
		if err != nil {
			o.damaged("unit", offset, err)
		}
		o.units[offset] = u
	}
	return u
}

func (o *object) parseUnit(offset, abbrevBase uint64) (*unit, error) {
	r, offsetSize := o.record(secInfo, offset)
	u := &unit{object: o, offset: offset}
	version := r.U16()
	u.version, u.offsetSize = uint8(version), offsetSize
	var abbrevOffset uint64
	if version < 5 {
		abbrevOffset, u.addressSize = r.Uint(int(offsetSize)), r.U8()
	} else {
		kind := r.U8()
		u.addressSize, abbrevOffset = r.U8(), r.Uint(int(offsetSize))
		switch kind {
		case unitSkeleton, unitSplitCompile:
			u.dwoID = r.U64()
		case unitType, unitSplitType:
			r.Skip(8 + uint64(offsetSize))
		}
	}
	switch {
	case r.Failed():
		return nil, errCut
	case version < 2 || version > 5:
		return nil, fmt.Errorf("DWARF version %d is not supported", version)
	case u.addressSize != 2 && u.addressSize != 4 && u.addressSize != 8:
		return nil, errors.New("its address size is not 2, 4 or 8")
	}
	u.root = r.Pos()
	u.info = o.sections[secInfo].Upto(0)[:u.root+uint64(r.Len())]
	var err error
	u.abbrevs, err = o.abbrevTable(abbrevBase+abbrevOffset, u.format)
	if err != nil {
		return nil, err
	}
	var e entry
	if u.entryAt(u.root, &e) == nil {
		return nil, errCut
	}
	u.language = uint16(e.get(atLanguage).n)
	u.strOffsetsBase, u.addrBase = e.get(atStrOffsetsBase).n, e.get(atAddrBase).n
	u.rangesBase, u.locsBase = e.get(atRangesBase).n, e.get(atLocListsBase).n
	u.stmtList, u.compDir, u.dwoName = e.get(atStmtList), e.get(atCompDir), e.get(atDwoName)
	if id := e.get(atDwoID); id.present() {
		u.dwoID = id.n
	}
	u.base = u.address(e.get(atLowPC))
	return u, nil
}

// An entry is the attributes of one debugging information entry.
type entry struct {
	has    uint64
	values [slotCount]value
}

func (e *entry) get(s slot) value {
	if e.has&(1<<s) == 0 {
		return value{}
	}
	return e.values[s]
}

// next reads an entry's abbreviation. It returns nil at the end of a list of children, and when r fails.
func (u *unit) next(r *wire.Reader) *abbrev {
	code := r.ULEB()
	if code-1 < uint64(len(u.abbrevs.dense)) {
		return &u.abbrevs.dense[code-1]
	}
	if code == 0 {
		return nil
	}
	a := u.abbrevs.sparse[code]
	if a == nil {
		r.Fail()
	}
	return a
}

func (u *unit) read(r *wire.Reader, a *abbrev, e *entry) {
	e.has = 0
	for _, f := range u.fieldsOf(a) {
		r.Skip(uint64(f.skip))
		v := u.readValue(r, f.class, f.encoding)
		v.n += uint64(f.constant)
		e.values[f.slot] = v
		e.has |= 1 << f.slot
	}
}

func (u *unit) skip(r *wire.Reader, a *abbrev) {
	if a.size >= 0 {
		r.Skip(uint64(a.size))
		return
	}
	fixed := uint64(0)
	for _, f := range u.fieldsOf(a) {
		fixed += uint64(f.skip)
		if f.encoding <= largestFixed {
			fixed += uint64(f.encoding)
			continue
		}
		r.Skip(fixed)
		fixed = 0
		u.readValue(r, f.class, f.encoding)
	}
	r.Skip(fixed)
}

// jumpChildren moves from the end of an entry to its sibling, if the entry says where that is.
func (u *unit) jumpChildren(r *wire.Reader, a *abbrev) {
	if a.siblingSize == 0 || r.Failed() {
		return
	}
	link := wire.At(u.info, r.Pos()-uint64(a.siblingSize))
	if sibling := u.offset + link.Uint(int(a.siblingSize)); r.Pos() <= sibling && sibling <= uint64(len(u.info)) {
		r.Skip(sibling - r.Pos())
	}
}

// entryAt reads the entry at an offset in the section. It returns nil if there is none.
func (u *unit) entryAt(offset uint64, e *entry) *abbrev {
	r := wire.At(u.info, offset)
	a := u.next(&r)
	if a != nil {
		u.read(&r, a, e)
	}
	if r.Failed() {
		return nil
	}
	return a
}

// A ref is the place of an entry. Its unit is nil if that cannot be read.
type ref struct {
	unit   *unit
	offset uint64
}

func (u *unit) follow(v value) ref {
	switch v.class {
	case classUnitRef:
		return ref{u, u.offset + v.n}
	case classRef:
		if u.root <= v.n && v.n < uint64(len(u.info)) {
			return ref{u, v.n}
		}
		return ref{u.object.unitHolding(v.n), v.n}
	case classAltRef:
		if alt := u.object.alt(); alt != nil {
			return ref{alt.unitHolding(v.n), v.n}
		}
	}
	return ref{}
}

// home returns the unit, in the linked file, that has the addresses and the line table.
func (u *unit) home() *unit {
	if u.skeleton != nil {
		return u.skeleton
	}
	return u
}

func (u *unit) address(v value) uint64 {
	if v.class != classAddressIndex {
		return v.n
	}
	home, size := u.home(), uint64(u.addressSize)
	r := home.object.at(secAddr, home.addrBase+v.n*size, size)
	return r.Uint(int(size))
}

// bytes returns a string or a block without copying it.
func (u *unit) bytes(v value) []byte {
	switch v.class {
	case classInlineString, classBlock:
		return wire.Slice(u.info, v.n, uint64(v.size))
	case classString:
		return u.object.stringAt(secStr, v.n)
	case classLineString:
		return u.object.stringAt(secLineStr, v.n)
	case classAltString:
		if alt := u.object.alt(); alt != nil {
			return alt.stringAt(secStr, v.n)
		}
	case classStringIndex:
		size := uint64(u.offsetSize)
		r := u.object.at(secStrOffsets, u.strOffsetsBase+v.n*size, size)
		offset := r.Uint(int(size))
		if !r.Failed() {
			return u.object.stringAt(secStr, offset)
		}
	}
	return nil
}

func (u *unit) string(v value) string { return string(u.bytes(v)) }

// borrow is like string, but the result lies in the section.
func (u *unit) borrow(v value) string {
	text := u.bytes(v)
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// isC reports whether the unit's language has neither namespaces nor methods.
func (u *unit) isC() bool {
	const c89, c, c99, c11, c17, assembler = 0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x8001
	switch u.language {
	case c89, c, c99, c11, c17, assembler:
		return true
	}
	return false
}

// holdsNoCode reports whether no function can be defined among an entry's children.
func (u *unit) holdsNoCode(a *abbrev) bool {
	switch a.tag {
	case dwarf.TagEnumerationType, dwarf.TagArrayType, dwarf.TagSubroutineType, dwarf.TagCallSite, tagGNUCallSite:
		return true
	case dwarf.TagStructType, dwarf.TagUnionType:
		return u.isC()
	}
	return false
}
