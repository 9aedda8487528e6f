package logical

import "slices"

// A Numbering numbers distinct values in order of first use. The zero Numbering is empty.
type Numbering[T comparable] struct {
	Values  []T
	byValue map[T]int32
}

// Grow makes room in an empty numbering.
func (n *Numbering[T]) Grow(size int) {
	n.Values, n.byValue = slices.Grow(n.Values, size), make(map[T]int32, size)
}

// Add returns a value's index in Values.
func (n *Numbering[T]) Add(value T) int32 {
	index, ok := n.byValue[value]
	if !ok {
		if n.byValue == nil {
			n.byValue = map[T]int32{}
		}
		index = int32(len(n.Values))
		n.byValue[value] = index
		n.Values = append(n.Values, value)
	}
	return index
}

// A Table numbers the distinct values that functions have of some property.
type Table[T comparable] struct {
	Numbering[T]
	stacks     *Stacks
	property   func(*Function) T
	byFunction []int32 // the number plus one
}

// NewTable returns an empty table.
func NewTable[T comparable](stacks *Stacks, property func(*Function) T) *Table[T] {
	t := &Table[T]{stacks: stacks, property: property, byFunction: make([]int32, len(stacks.Functions()))}
	t.Grow(len(t.byFunction))
	return t
}

// Of returns the number of the value for a frame's function, which is computed only once.
func (t *Table[T]) Of(frame FrameID) int32 {
	function := t.stacks.Function(frame)
	number := &t.byFunction[function]
	if *number == 0 {
		*number = t.Add(t.property(&t.stacks.Functions()[function])) + 1
	}
	return *number - 1
}
