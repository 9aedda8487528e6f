package logical

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/profile/hashindex"
)

// A Numbering numbers distinct values in order of first use. The zero Numbering is empty.
type Numbering[T comparable] struct {
	Values []T
	index  hashindex.Index
}

// Grow makes room for that many more values, and some markers.
func (n *Numbering[T]) Grow(room int) { n.Values = slices.Grow(n.Values, room+markerRoom) }

const markerRoom = 64

// Add returns a value's index in Values.
func (n *Numbering[T]) Add(value T) int32 {
	hash := hashindex.Of(value)
	if number, found := n.index.Find(hash, func(i int32) bool { return n.Values[i] == value }); found {
		return number
	}
	n.Values = append(n.Values, value)
	return n.index.Add(hash)
}

// A Table numbers the distinct values that functions and markers have of some property, in order of
// first use. There may be millions, so it keeps only who had each.
type Table[T comparable] struct {
	stacks     *Stacks
	property   func(*Function) T
	owners     []int32 // by number: a function, or the complement of an index into markers
	index      hashindex.Index
	byFunction []int32 // the number plus one
	markers    Numbering[string]
	byMarker   []int32
	described  Function
}

// NewTable returns an empty table.
func NewTable[T comparable](stacks *Stacks, property func(*Function) T) *Table[T] {
	count := stacks.FunctionCount()
	return &Table[T]{stacks: stacks, property: property, index: hashindex.New(count), byFunction: make([]int32, count)}
}

// Len returns how many numbers have been given out.
func (t *Table[T]) Len() int { return len(t.owners) }

// Value returns the value with a number.
func (t *Table[T]) Value(number int32) T { return t.valueOf(t.owners[number]) }

func (t *Table[T]) valueOf(owner int32) T {
	if owner < 0 {
		t.described = Function{Name: t.markers.Values[^owner], Marker: true}
	} else {
		t.described = t.stacks.Describe(owner)
	}
	return t.property(&t.described)
}

// Of returns the number of the value for a frame's function.
func (t *Table[T]) Of(frame FrameID) int32 {
	function := t.stacks.Function(frame)
	number := &t.byFunction[function]
	if *number == 0 {
		*number = t.add(function) + 1
	}
	return *number - 1
}

// OfMarker returns the number of the value for a name that is no function's.
func (t *Table[T]) OfMarker(name string) int32 {
	marker := t.markers.Add(name)
	if int(marker) == len(t.byMarker) {
		t.byMarker = append(t.byMarker, t.add(^marker))
	}
	return t.byMarker[marker]
}

func (t *Table[T]) add(owner int32) int32 {
	value := t.valueOf(owner)
	hash := hashindex.Of(value)
	if number, found := t.index.Find(hash, func(i int32) bool { return t.Value(i) == value }); found {
		return number
	}
	t.owners = append(t.owners, owner)
	return t.index.Add(hash)
}
