package dwarf

import (
	"math"

	"github.com/truestack-dev/truestack/internal/format/interval"
)

// appendRanges appends the addresses that an entry covers.
func (u *unit) appendRanges(ranges []interval.Range, e *entry, id uint32) []interval.Range {
	list := e.get(atRanges)
	if !list.present() {
		low, high := e.get(atLowPC), e.get(atHighPC)
		if !low.present() || !high.present() {
			return ranges
		}
		start, end := u.address(low), u.address(high)
		if high.class == classConstant {
			end += start
		}
		return appendRange(ranges, start, end, id)
	}
	if u.version >= 5 {
		return u.appendRangeList(ranges, u.listOffset(secRngLists, u.rangesBase, list), id)
	}
	if u.skeleton != nil {
		list.n += u.skeleton.rangesBase
	}
	return u.appendOldRangeList(ranges, list.n, id)
}

func appendRange(ranges []interval.Range, start, end uint64, id uint32) []interval.Range {
	if start < end {
		ranges = append(ranges, interval.Range{Start: start, End: end, ID: id})
	}
	return ranges
}

// listOffset returns where a DWARF 5 range or location list starts.
func (u *unit) listOffset(id sectionID, base uint64, v value) uint64 {
	size := uint64(u.offsetSize)
	if v.class == classListIndex {
		r := u.object.at(id, base+v.n*size, size)
		return base + r.Uint(int(size))
	}
	if u.skeleton != nil {
		// In a package, offsets count from the unit's own part of the section.
		return base - u.listHeaderSize() + v.n
	}
	return v.n
}

func (u *unit) listHeaderSize() uint64 { return 4 + 2*uint64(u.offsetSize) }

func (u *unit) maxAddress() uint64 { return math.MaxUint64 >> (64 - 8*u.addressSize) }

func (u *unit) appendOldRangeList(ranges []interval.Range, offset uint64, id uint32) []interval.Range {
	o, size, base := u.home().object, int(u.addressSize), u.base
	for ; o.data.spend(1); offset += 2 * uint64(size) {
		r := o.at(secRanges, offset, 16)
		switch start, end := r.Uint(size), r.Uint(size); {
		case r.Failed():
			o.damaged("range list", offset, errCut)
			return ranges
		case start == 0 && end == 0:
			return ranges
		case start == u.maxAddress():
			base = end
		case base < u.maxAddress()-1: // linkers mark discarded code with -1 or -2
			ranges = appendRange(ranges, base+start, base+end, id)
		}
	}
	o.damaged("range list", offset, errBudget)
	return ranges
}

// The DW_RLE kinds of range list entry.
const (
	rangeEnd = iota
	rangeBaseIndex
	rangeIndexes
	rangeIndexLength
	rangeOffsets
	rangeBase
	rangeAddresses
	rangeAddressLength
)

func (u *unit) appendRangeList(ranges []interval.Range, offset uint64, id uint32) []interval.Range {
	o, size, base := u.object, int(u.addressSize), u.base
	indexed := func(i uint64) uint64 { return u.address(value{class: classAddressIndex, n: i}) }
	for o.data.spend(1) {
		r := o.at(secRngLists, offset, 32)
		var start, end uint64
		kind := r.U8()
		switch kind {
		case rangeEnd:
		case rangeBaseIndex:
			base = indexed(r.ULEB())
		case rangeIndexes:
			start, end = indexed(r.ULEB()), indexed(r.ULEB())
		case rangeIndexLength:
			start = indexed(r.ULEB())
			end = start + r.ULEB()
		case rangeOffsets:
			start, end = base+r.ULEB(), base+r.ULEB()
			if base >= u.maxAddress()-1 {
				end = start
			}
		case rangeBase:
			base = r.Uint(size)
		case rangeAddresses:
			start, end = r.Uint(size), r.Uint(size)
		case rangeAddressLength:
			start = r.Uint(size)
			end = start + r.ULEB()
		default:
			r.Fail()
		}
		if r.Failed() {
			o.damaged("range list", offset, errCut)
			return ranges
		}
		if kind == rangeEnd {
			return ranges
		}
		ranges, offset = appendRange(ranges, start, end, id), r.Pos()
	}
	o.damaged("range list", offset, errBudget)
	return ranges
}
