package unwind

// A Local is state that a runtime keeps from one frame of a walk to later ones.
type Local[T any] struct {
	cursor *Cursor
	walk   uint64
	value  T
}

// In returns the state of the walk that a frame is in. It starts as T's zero value.
func (l *Local[T]) In(frame *Cursor) *T {
	if l.cursor != frame || l.walk != frame.walk {
		*l = Local[T]{cursor: frame, walk: frame.walk}
	}
	return &l.value
}
