// Package interval finds the address ranges that hold an address, where ranges may nest or overlap.
package interval

import (
	"cmp"
	"slices"
)

// A Range is the addresses from Start up to End, with its owner's number for them.
type Range struct {
	Start, End uint64
	ID         uint32
	outer      int32 // the nearest earlier range that reaches past Start, or -1
}

// A Set is ranges in order of their start. Search it like this:
//
//	for i := s.First(addr); i >= 0; i = s.Next(i, addr) { use(s[i]) }
type Set []Range

// NewSet sorts ranges in place. Of those that start together, a search meets the lowest ID first.
func NewSet(ranges []Range) Set {
	slices.SortFunc(ranges, compare)
	s := Set(ranges)
	for i := range s {
		s[i].outer = int32(s.reaching(i-1, s[i].Start))
	}
	return s
}

func compare(a, b Range) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Compare(b.ID, a.ID)
}

// First returns the index of the range that holds addr and starts last, or -1.
func (s Set) First(addr uint64) int {
	low, high := 0, len(s)
	for low < high {
		if middle := int(uint(low+high) >> 1); s[middle].Start <= addr {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return s.reaching(low-1, addr)
}

// Next returns the index of the next range after i that holds addr, or -1.
func (s Set) Next(i int, addr uint64) int { return s.reaching(int(s[i].outer), addr) }

func (s Set) reaching(i int, addr uint64) int {
	for i >= 0 && s[i].End <= addr {
		i = int(s[i].outer)
	}
	return i
}

// AppendBounds appends every address at which the result of a search can change.
func (s Set) AppendBounds(bounds []uint64) []uint64 {
	for i := range s {
		bounds = append(bounds, s[i].Start, s[i].End)
	}
	return bounds
}
