package index

import (
	"encoding/binary"
	"math/bits"
)

// A directory gives, for equal slices of the address range, how many groups start before each. It
// spares a lookup most of its search.
type directory struct {
	base   uint64
	shift  int
	before []uint32
}

func (x *Index) groupStart(group uint64) uint64 {
	return binary.LittleEndian.Uint64(x.read(partGroups, group*groupSize, 8))
}

// candidates returns the groups to search for addr. All those before them start at or below it.
func (x *Index) candidates(addr uint64) (low, high uint64) {
	groups, d := (x.parts[partRows]-x.parts[partGroups])/groupSize, &x.directory
	if slice := (addr - d.base) >> d.shift; addr >= d.base && len(d.before) > 0 && slice < uint64(len(d.before)-1) {
		return uint64(d.before[slice]), uint64(d.before[slice+1])
	}
	// Making it reads every group, so wait until searches have cost a fair part of that.
	if groups > 0 && uint64(x.lookups) == 1+groups/256 {
		*d = x.newDirectory(groups)
	}
	return 0, groups
}

func (x *Index) newDirectory(groups uint64) directory {
	const mostSlices = 1 << 20
	d := directory{base: x.groupStart(0)}
	span := x.groupStart(groups-1) - d.base
	d.shift = bits.Len64(span / min(groups, mostSlices))
	d.before = make([]uint32, span>>d.shift+2)
	for group := range groups {
		d.before[min(x.groupStart(group)-d.base, span)>>d.shift+1]++
	}
	for i := range d.before[1:] {
		d.before[i+1] += d.before[i]
	}
	return d
}
