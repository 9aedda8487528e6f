package dwarf

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A slot is the place in an [entry] of an attribute that this package uses.
type slot uint8

const (
	atOther slot = iota
	atSibling
	atName
	atLinkageName
	atLowPC
	atHighPC
	atRanges
	atOrigin
	atSpecification
	atDeclFile
	atDeclLine
	atCallFile
	atCallLine
	atCallColumn
	atDiscriminator
	atLocation
	atFrameBase
	atType
	atByteSize
	atCount
	atLowerBound
	atUpperBound
	atTagOffset
	atLanguage
	atStmtList
	atCompDir
	atStrOffsetsBase
	atAddrBase
	atRangesBase
	atLocListsBase
	atDwoName
	atDwoID
	atAllTailCalls
	atCallPC
	atReturnPC
	slotCount
)

var standardSlots = [...]slot{
	dwarf.AttrSibling: atSibling, dwarf.AttrName: atName, dwarf.AttrLinkageName: atLinkageName,
	dwarf.AttrLowpc: atLowPC, dwarf.AttrHighpc: atHighPC, dwarf.AttrRanges: atRanges,
	dwarf.AttrAbstractOrigin: atOrigin, dwarf.AttrSpecification: atSpecification,
	dwarf.AttrDeclFile: atDeclFile, dwarf.AttrDeclLine: atDeclLine,
	dwarf.AttrCallFile: atCallFile, dwarf.AttrCallLine: atCallLine, dwarf.AttrCallColumn: atCallColumn,
	dwarf.AttrLocation: atLocation, dwarf.AttrFrameBase: atFrameBase, dwarf.AttrType: atType,
	dwarf.AttrByteSize: atByteSize, dwarf.AttrCount: atCount,
	dwarf.AttrLowerBound: atLowerBound, dwarf.AttrUpperBound: atUpperBound,
	dwarf.AttrLanguage: atLanguage, dwarf.AttrStmtList: atStmtList, dwarf.AttrCompDir: atCompDir,
	dwarf.AttrStrOffsetsBase: atStrOffsetsBase, dwarf.AttrAddrBase: atAddrBase,
	dwarf.AttrRnglistsBase: atRangesBase, dwarf.AttrLoclistsBase: atLocListsBase, dwarf.AttrDwoName: atDwoName,
	dwarf.AttrCallAllCalls: atAllTailCalls, dwarf.AttrCallAllTailCalls: atAllTailCalls,
	dwarf.AttrCallPC: atCallPC, dwarf.AttrCallReturnPC: atReturnPC,
}

func slotOf(attribute uint64) slot {
	if attribute < uint64(len(standardSlots)) {
		return standardSlots[attribute]
	}
	switch attribute {
	case 0x2007: // MIPS_linkage_name
		return atLinkageName
	case 0x2116, 0x2117: // GNU_all_tail_call_sites, GNU_all_call_sites
		return atAllTailCalls
	case 0x2130: // GNU_dwo_name
		return atDwoName
	case 0x2131: // GNU_dwo_id
		return atDwoID
	case 0x2132: // GNU_ranges_base
		return atRangesBase
	case 0x2133: // GNU_addr_base
		return atAddrBase
	case 0x2136: // GNU_discriminator
		return atDiscriminator
	case 0x3e03: // LLVM_tag_offset
		return atTagOffset
	}
	return atOther
}

// An abbrev is the shape of an entry. Most entries are only ever skipped, so it keeps just what
// that takes, and where its attributes are declared.
type abbrev struct {
	offset      uint64  // of the attribute list, in .debug_abbrev
	fields      []field // filled when an entry is first read, or skipped without a fixed size
	tag         dwarf.Tag
	size        int16 // of all attributes, or -1 if that varies
	siblingSize uint8 // of DW_AT_sibling, if it is a plain offset that ends the entry
	children    bool
	hasCode     bool
}

// A field is an attribute, after some bytes of others that are of no interest.
type field struct {
	constant int32 // of DW_FORM_implicit_const
	skip     uint8
	slot     slot
	class    class
	encoding encoding
}

type abbrevKey struct {
	offset uint64
	format format
}

type abbrevTable struct {
	dense  []abbrev // those numbered from 1 without a gap, as compilers do
	sparse map[uint64]*abbrev
}

const (
	maxAttributes = 256
	maxAbbrevSize = 16 * maxAttributes
)

func (o *object) abbrevTable(offset uint64, f format) (*abbrevTable, error) {
	key := abbrevKey{offset, f}
	if t := o.abbrevs[key]; t != nil {
		return t, nil
	}
	t := &abbrevTable{}
	dense := make([]abbrev, 0, 192)
	for {
		r := o.at(secAbbrev, offset, maxAbbrevSize)
		code := r.ULEB()
		if code == 0 {
			break
		}
		a := parseAbbrev(&r, f)
		if r.Failed() {
			return nil, errCut
		}
		if !o.data.spend(r.Pos() - offset) {
			return nil, errBudget
		}
		offset = r.Pos()
		if code == uint64(len(dense))+1 {
			dense = append(dense, a)
			continue
		}
		if t.sparse == nil {
			t.sparse = map[uint64]*abbrev{}
		}
		t.sparse[code] = new(a)
	}
	t.dense = slices.Clone(dense)
	o.abbrevs[key] = t
	return t, nil
}

func parseAbbrev(r *wire.Reader, f format) abbrev {
	a := abbrev{tag: dwarf.Tag(r.ULEB()), children: r.U8() != 0}
	a.offset = r.Pos()
	for range maxAttributes {
		attribute, form := r.ULEB(), r.ULEB()
		if attribute == 0 && form == 0 {
			return a
		}
		if form == formImplicitConst {
			r.SLEB()
		}
		c, enc := f.describe(form)
		if enc > largestFixed {
			a.size = -1
		} else if a.size >= 0 {
			a.size += int16(enc)
		}
		a.siblingSize = 0
		switch slotOf(attribute) {
		case atLowPC, atRanges:
			a.hasCode = true
		case atSibling:
			if c == classUnitRef && enc <= largestFixed {
				a.siblingSize = uint8(enc)
			}
		}
	}
	r.Fail()
	return a
}

// fieldsOf returns how to read the entries of an abbreviation.
func (u *unit) fieldsOf(a *abbrev) []field {
	if a.fields == nil {
		u.compile(a)
	}
	return a.fields
}

func (u *unit) compile(a *abbrev) {
	fields, skip := make([]field, 0, 32), uint8(0)
	for r := u.object.at(secAbbrev, a.offset, maxAbbrevSize); ; {
		attribute, form := r.ULEB(), r.ULEB()
		if attribute == 0 && form == 0 {
			break
		}
		f := field{slot: slotOf(attribute), skip: skip}
		f.class, f.encoding = u.describe(form)
		if form == formImplicitConst {
			f.constant = int32(r.SLEB())
		}
		if f.slot == atOther && f.encoding <= largestFixed && skip <= math.MaxUint8-uint8(largestFixed) {
			skip += uint8(f.encoding)
			continue
		}
		fields, skip = append(fields, f), 0
	}
	if skip > 0 || len(fields) == 0 {
		fields = append(fields, field{skip: skip})
	}
	a.fields = slices.Clone(fields)
}
