package dwarf

import "iter"

// locations yields the expressions of a location attribute: one, or each one in a list.
func (u *unit) locations(v value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch {
		case v.class == classBlock:
			yield(u.bytes(v))
		case v.present() && u.version >= 5:
			u.yieldLocationList(u.listOffset(secLocLists, u.locsBase, v), yield)
		case v.present() && u.skeleton == nil:
			u.yieldOldLocationList(v.n, yield)
		}
	}
}

const maxLocationSize = 1 << 16

func (u *unit) yieldOldLocationList(offset uint64, yield func([]byte) bool) {
	for {
		r := u.object.at(secLoc, offset, maxLocationSize)
		start, end := r.Uint(int(u.addressSize)), r.Uint(int(u.addressSize))
		if start == 0 && end == 0 || start != u.maxAddress() && !yield(r.Bytes(uint64(r.U16()))) || r.Failed() {
			return
		}
		offset = r.Pos()
	}
}

func (u *unit) yieldLocationList(offset uint64, yield func([]byte) bool) {
	// The DW_LLE kinds of entry.
	const baseIndex, indexes, indexLength, offsets, fallback, base, addresses, addressLength = 1, 2, 3, 4, 5, 6, 7, 8
	for {
		r := u.object.at(secLocLists, offset, maxLocationSize)
		kind := r.U8()
		switch kind {
		case baseIndex:
			r.ULEB()
		case indexes, indexLength, offsets:
			r.ULEB()
			r.ULEB()
		case fallback:
		case base:
			r.Skip(uint64(u.addressSize))
		case addresses:
			r.Skip(2 * uint64(u.addressSize))
		case addressLength:
			r.Skip(uint64(u.addressSize))
			r.ULEB()
		default:
			return
		}
		if kind != base && kind != baseIndex && !yield(r.Bytes(r.ULEB())) || r.Failed() {
			return
		}
		offset = r.Pos()
	}
}
