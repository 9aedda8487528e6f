package unwind

// A Local names state that a runtime keeps from one frame of a walk to later ones. The walker holds
// the state, so several walkers may use one Local at once.
type Local[T any] struct {
	_ byte // gives each an address of its own
}

// A localSlot is used again by later walks, so that they allocate nothing.
type localSlot[T any] struct {
	owner *Local[T] // nil if it is free
	value T
}

type anyLocalSlot interface{ free() }

func (s *localSlot[T]) free() { *s = localSlot[T]{} }

// In returns the state of the walk that a frame is in. It starts as T's zero value.
func (l *Local[T]) In(frame *Cursor) *T {
	for _, each := range frame.locals {
		// Slots are taken in order, so no later one is in use.
		if slot, ok := each.(*localSlot[T]); ok && (slot.owner == l || slot.owner == nil) {
			slot.owner = l
			return &slot.value
		}
	}
	slot := &localSlot[T]{owner: l}
	frame.locals = append(frame.locals, slot)
	return &slot.value
}
