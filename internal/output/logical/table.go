package logical

import "github.com/truestack-dev/truestack/stack"

// A Table numbers the distinct values that frames have of some property, in order of first use.
type Table[T comparable] struct {
	Values []T

	stacks   *Stacks
	property func(*stack.Frame) T
	byValue  map[T]int32
	byFrame  []int32 // the number plus one
}

// NewTable returns an empty table.
func NewTable[T comparable](stacks *Stacks, property func(*stack.Frame) T) *Table[T] {
	return &Table[T]{stacks: stacks, property: property, byValue: map[T]int32{}, byFrame: make([]int32, stacks.FrameCount())}
}

// Of returns the number of a frame's value. The property is computed only once for each frame.
func (t *Table[T]) Of(frame FrameID) int32 {
	if t.byFrame[frame] == 0 {
		t.byFrame[frame] = t.Add(t.property(t.stacks.Frame(frame))) + 1
	}
	return t.byFrame[frame] - 1
}

// Add returns the number of a value, which need not be that of any frame.
func (t *Table[T]) Add(value T) int32 {
	index, ok := t.byValue[value]
	if !ok {
		index = int32(len(t.Values))
		t.byValue[value] = index
		t.Values = append(t.Values, value)
	}
	return index
}
