package dwarf

import (
	"debug/dwarf"
	"errors"
	"slices"

	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A bodyTable is the functions of a unit that have code.
type bodyTable struct {
	unit    *unit // the split unit, if there is one
	ranges  interval.Set
	offsets []uint64 // of their entries, by ID
	bodies  []*body
	damaged bool
}

// A body is the code of a function, with the calls that were inlined into it.
type body struct {
	unit   *unit
	calls  []call       // the function itself, then callers before their callees
	ranges interval.Set // of all but the first
}

type call struct {
	offset                            uint64 // of the entry
	start                             uint64
	function                          *Function // nil until it is needed
	parent                            int32
	origin                            uint32 // from the start of the unit, if the entry there says all; else 0
	file, line, column, discriminator uint32 // where the parent makes the call
}

func (u *unit) bodyTable() *bodyTable {
	if u.bodies == nil {
		u.bodies = u.withEntries().scanBodies()
	}
	return u.bodies
}

func (u *unit) scanBodies() *bodyTable {
	t, d := &bodyTable{unit: u}, u.object.data
	ranges := d.scratch[:0]
	var e entry
	r := wire.At(u.info, u.root)
	for r.Len() > 0 {
		offset := r.Pos()
		switch a := u.next(&r); {
		case a == nil:
		case a.hasCode && a.tag == dwarf.TagSubprogram:
			u.read(&r, a, &e)
			ranges = u.appendRanges(ranges, &e, uint32(len(t.offsets)))
			t.offsets = append(t.offsets, offset)
		default:
			u.skip(&r, a)
			if a.siblingSize != 0 && u.holdsNoCode(a) {
				u.jumpChildren(&r, a)
			}
		}
	}
	d.scratch = ranges
	if r.Failed() {
		u.object.damaged("unit", u.offset, errCut)
		return &bodyTable{unit: u, damaged: true}
	}
	t.ranges = interval.NewSet(slices.Clone(slices.DeleteFunc(ranges, d.code.discardedFunction)))
	t.bodies = make([]*body, len(t.offsets))
	return t
}

func (t *bodyTable) body(id uint32) *body {
	if t.bodies[id] == nil {
		t.bodies[id] = t.unit.scanCalls(t.offsets[id])
	}
	return t.bodies[id]
}

func (u *unit) scanCalls(start uint64) *body {
	const inOtherFunction, maxNesting = -2, 1024
	d := u.object.data
	calls, ranges := d.scratchCalls[:0], d.scratch[:0]
	parents := append(make([]int32, 0, 32), -1) // the call that each open entry belongs to
	var e entry
	r := wire.At(u.info, start)
	for {
		offset, parent := r.Pos(), parents[len(parents)-1]
		a := u.next(&r)
		switch {
		case a == nil:
			parents = parents[:len(parents)-1]
		case offset == start || a.tag == dwarf.TagInlinedSubroutine && parent != inOtherFunction:
			u.read(&r, a, &e)
			if offset != start {
				ranges = u.appendRanges(ranges, &e, uint32(len(calls)))
			}
			calls = append(calls, call{
				offset: offset, start: u.address(e.get(atLowPC)), parent: parent, origin: e.plainOrigin(),
				file: uint32(e.get(atCallFile).n), line: uint32(e.get(atCallLine).n),
				column: uint32(e.get(atCallColumn).n), discriminator: uint32(e.get(atDiscriminator).n),
			})
			parent = int32(len(calls) - 1)
		default:
			u.skip(&r, a)
			if a.tag == dwarf.TagSubprogram {
				parent = inOtherFunction
			}
		}
		if a != nil && a.children {
			parents = append(parents, parent)
		}
		if len(parents) <= 1 || len(parents) > maxNesting || r.Len() == 0 {
			break
		}
	}
	d.scratchCalls, d.scratch = calls, ranges
	if !d.spend(r.Pos()-start) || len(calls) == 0 || len(parents) > maxNesting {
		err := errBudget
		if len(parents) > maxNesting {
			err = errors.New("its entries are nested over 1,024 deep")
		}
		u.object.damaged("function", start, err)
		return &body{unit: u, calls: []call{{offset: start, parent: -1}}}
	}
	return &body{unit: u, calls: slices.Clone(calls), ranges: interval.NewSet(slices.Clone(ranges))}
}

// innermost returns the deepest call at addr.
func (b *body) innermost(addr uint64) int {
	deepest := uint32(0)
	for i := b.ranges.First(addr); i >= 0; i = b.ranges.Next(i, addr) {
		deepest = max(deepest, b.ranges[i].ID)
	}
	return int(deepest)
}

func (u *unit) callee(c *call) *Function {
	if c.function == nil {
		offset := c.offset
		if c.origin != 0 {
			offset = u.offset + uint64(c.origin)
		}
		c.function = u.function(offset, maxLinks)
	}
	return c.function
}
