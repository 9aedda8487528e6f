package logical

import "github.com/truestack-dev/truestack/stack"

// A Numbering numbers distinct values in order of first use. The zero Numbering is empty.
type Numbering[T comparable] struct {
	Values  []T
	byValue map[T]int32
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

// A Table numbers the distinct values that frames have of some property.
type Table[T comparable] struct {
	Numbering[T]
	stacks   *Stacks
	property func(*stack.Frame) T
	byFrame  []int32 // the number plus one
}

// NewTable returns an empty table.
func NewTable[T comparable](stacks *Stacks, property func(*stack.Frame) T) *Table[T] {
	return &Table[T]{stacks: stacks, property: property, byFrame: make([]int32, stacks.FrameCount())}
}

// Of returns the number of a frame's value. The property is computed only once for each frame.
func (t *Table[T]) Of(frame FrameID) int32 {
	if t.byFrame[frame] == 0 {
		t.byFrame[frame] = t.Add(t.property(t.stacks.Frame(frame))) + 1
	}
	return t.byFrame[frame] - 1
}
