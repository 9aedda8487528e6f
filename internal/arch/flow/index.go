package flow

import (
	"cmp"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
)

const (
	// An index covers a window of code, and reads the windows on both sides for references to it.
	indexWindow = 4 << 20
	// A jump over less than this is taken to stay within one part of a function.
	farJump = 256
)

// An index is what one pass over the instructions tells of code that has no symbols.
type index struct {
	called []uint64
	jumps  []jump // the far ones, by target
}

type jump struct{ from, to uint64 }

func (a *Analyzer) indexAt(addr uint64) *index {
	data, start := a.text.Loaded(addr)
	window := Extent{Start: max(start, addr&^(indexWindow-1)), End: addr | (indexWindow - 1)}
	if x := a.indexes[window.Start]; x != nil {
		return x
	}
	x := &index{}
	var inst arch.Inst
	offset := window.Start - start - min(window.Start-start, indexWindow)
	for end := min(uint64(len(data)), window.Start-start+2*indexWindow); offset < end; offset += uint64(inst.Len) {
		from := start + offset
		a.decode(from, &inst)
		switch to := inst.Target; {
		case inst.Indirect || to == 0 || !window.contains(to):
		case inst.Flow == arch.Call:
			x.called = append(x.called, to)
		case max(from, to)-min(from, to) >= farJump:
			x.jumps = append(x.jumps, jump{from, to})
		}
	}
	slices.Sort(x.called)
	x.called = slices.Clone(slices.Compact(x.called))
	slices.SortFunc(x.jumps, func(a, b jump) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from)) })
	a.indexes[window.Start] = x
	return x
}

// narrow cuts a gap down to the stretch around addr that no call leads into, but for its start.
func (x *index) narrow(gap Extent, addr uint64) Extent {
	gap.indexed = true
	i := sort.Search(len(x.called), func(i int) bool { return x.called[i] > addr })
	if i < len(x.called) {
		gap.End = min(gap.End, x.called[i])
	}
	if i > 0 && x.called[i-1] >= gap.Start {
		gap.Start, gap.Kind = x.called[i-1], entered
	}
	return gap
}

// jumpsUpTo returns the far jumps to addr and to places before it.
func (x *index) jumpsUpTo(addr uint64) []jump {
	return x.jumps[:sort.Search(len(x.jumps), func(i int) bool { return x.jumps[i].to > addr })]
}

// jumpsInto returns the far jumps to the addresses from start up to end.
func (x *index) jumpsInto(start, end uint64) []jump {
	jumps := x.jumpsUpTo(end - 1)
	return jumps[sort.Search(len(jumps), func(i int) bool { return jumps[i].to >= start }):]
}
