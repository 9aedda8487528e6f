package pprof

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// The third sample type of our files of a heap.
const ownAllocated = 2

func (t *tables) isOwnHeap() bool {
	return slices.Equal(t.typeNames(), []string{"samples", saved.TypeLive, saved.TypeAllocated})
}

// ownType finds a sample type in one of our files. An empty name is the default.
func (t *tables) ownType(name string) (index int, found bool) {
	if t.isOwnHeap() && name == saved.TypeAllocated {
		return ownAllocated, true
	}
	return ownValue, name == "" || name == t.textAt(t.sampleTypes[ownValue].name) || t.isOwnHeap() && name == profile.Heap
}
