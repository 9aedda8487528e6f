package v8

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
)

// collections says where a heap counts its full collections. The offsets differ from build to build,
// so they are taken from the instructions that use them.
type collections struct {
	collector int64 // in a Heap, of the pointer to its MarkCompactCollector
	counter   int64 // in that, of epoch_. It is raised once all is marked, and before anything is freed or moved.
}

const (
	counterSize = 4

	markCompactName     = internalName + "4Heap11MarkCompactEv"
	markLiveObjectsName = internalName + "20MarkCompactCollector15MarkLiveObjectsEv"
)

// findCollections takes the code of those two functions. It returns nil unless they leave no doubt.
func (d *dialect) findCollections(markCompact, markLiveObjects []byte) *collections {
	collector, ok := d.firstRepeatedReceiver(markCompact)
	raised := d.raisedCounters(markLiveObjects)
	if !ok || len(raised) != 1 {
		return nil
	}
	return &collections{collector: collector, counter: raised[0]}
}

// firstRepeatedReceiver returns the first field that is loaded twice as the object of a call: the
// collector is told to prepare, and then to collect.
func (d *dialect) firstRepeatedReceiver(code []byte) (offset int64, ok bool) {
	var seen []int32
	var inst arch.Inst
	for at := 0; at < len(code); at += inst.Len {
		d.cpu.Decode(code[at:], 0, &inst)
		for _, e := range inst.Effects() {
			if e.Op != arch.Load || e.Dst != d.firstArgument || e.Imm <= 0 {
				continue
			}
			if slices.Contains(seen, e.Imm) {
				return int64(e.Imm), true
			}
			seen = append(seen, e.Imm)
		}
	}
	return 0, false
}
