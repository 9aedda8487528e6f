// Package codemap answers "what code was at this address at this time", for mapped files and JIT
// code alike. The same address holds different code after dlclose, exec or a JIT's garbage
// collection, and samples are read some time after they were taken.
package codemap

import (
	"iter"
	"math"
	"slices"
)

// Now is later than every change: looking it up gives the present state.
const Now uint64 = math.MaxUint64

// A Range is a span of addresses that hold one piece of code.
type Range[Code any] struct {
	Start, End uint64 // End is exclusive
	Bias       uint64 // an address minus Bias is the code's own address
	Code       Code
}

// Contains reports whether addr lies in the range.
func (r *Range[Code]) Contains(addr uint64) bool { return addr-r.Start < r.End-r.Start }

// A Map holds the code of one address space, now and in the recent past. Times may be in any unit,
// but changes must be made in time order. The zero Map is empty. It is not safe for concurrent use.
type Map[Code any] struct {
	live    sortedRanges[Code]
	retired []retiredRange[Code] // in order of until
}

type liveRange[Code any] struct {
	Range[Code]
	since uint64
}

type retiredRange[Code any] struct {
	liveRange[Code]
	until uint64
}

// Add puts code in place from the given time on, replacing whatever it overlaps.
func (m *Map[Code]) Add(r Range[Code], time uint64) {
	if r.Start >= r.End {
		return
	}
	m.Remove(r.Start, r.End, time)
	m.live.insert(liveRange[Code]{r, time})
}

// Remove takes away the code in [start, end) from the given time on. A range that sticks out of
// the span keeps the part outside it. It reports whether there was any.
func (m *Map[Code]) Remove(start, end, time uint64) (found bool) {
	for start < end {
		next := m.live.firstEndingAfter(start)
		if next == nil || next.Start >= end {
			break
		}
		old := *next
		found = true
		m.live.delete(old.Start)
		if old.Start < start {
			head := old
			head.End, old.Start = start, start
			m.live.insert(head)
		}
		if old.End > end {
			tail := old
			tail.Start, old.End = end, end
			m.live.insert(tail)
		}
		if old.since < time {
			m.retired = append(m.retired, retiredRange[Code]{old, time})
		}
	}
	return found
}

// Move relocates the range that starts at from, keeping its size and its own addresses. It reports
// whether there was one.
func (m *Map[Code]) Move(from, to, time uint64) bool {
	found := m.live.firstEndingAfter(from)
	if found == nil || found.Start != from {
		return false
	}
	r := found.Range
	m.Remove(r.Start, r.End, time)
	distance := to - from
	m.Add(Range[Code]{Start: to, End: r.End + distance, Bias: r.Bias + distance, Code: r.Code}, time)
	return true
}

// Lookup returns the range that held addr at the given time.
func (m *Map[Code]) Lookup(addr, time uint64) (Range[Code], bool) {
	if r := m.live.firstEndingAfter(addr); r != nil && r.Start <= addr && r.since <= time {
		return r.Range, true
	}
	for i := len(m.retired) - 1; i >= 0 && m.retired[i].until > time; i-- {
		if r := &m.retired[i]; r.Contains(addr) && r.since <= time {
			return r.Range, true
		}
	}
	return Range[Code]{}, false
}

// Overlapping returns the present ranges that have a part in [start, end).
func (m *Map[Code]) Overlapping(start, end uint64) (found []Range[Code]) {
	for r := m.live.firstEndingAfter(start); r != nil && r.Start < end; r = m.live.firstEndingAfter(r.End) {
		found = append(found, r.Range)
	}
	return found
}

// All yields the present ranges in address order. The map must not change meanwhile.
func (m *Map[Code]) All() iter.Seq[Range[Code]] {
	return func(yield func(Range[Code]) bool) {
		for _, block := range m.live.blocks {
			for i := range block {
				if !yield(block[i].Range) {
					return
				}
			}
		}
	}
}

// Forget frees the history that only lookups before the given time would need.
func (m *Map[Code]) Forget(before uint64) {
	n := 0
	for n < len(m.retired) && m.retired[n].until <= before {
		n++
	}
	m.retired = slices.Delete(m.retired, 0, n)
}
