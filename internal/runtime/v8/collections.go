package v8

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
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
func findCollections(markCompact, markLiveObjects []byte) *collections {
	collector, ok := firstRepeatedReceiver(markCompact)
	raised := raisedCounters(markLiveObjects)
	if !ok || len(raised) != 1 {
		return nil
	}
	return &collections{collector: collector, counter: raised[0]}
}

// firstRepeatedReceiver returns the first field that is loaded twice as the object of a call: the
// collector is told to prepare, and then to collect.
func firstRepeatedReceiver(code []byte) (offset int64, ok bool) {
	var seen []int32
	var inst arch.Inst
	for at := 0; at < len(code); at += inst.Len {
		amd64.CPU{}.Decode(code[at:], 0, &inst)
		for _, e := range inst.Effects() {
			if e.Op != arch.Load || e.Dst != firstArgument || e.Imm <= 0 {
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

// raisedCounters returns the fields of 32 bits to which code adds one.
func raisedCounters(code []byte) (offsets []int64) {
	var ours arch.Inst
	for at := 0; at < len(code); at += ours.Len {
		amd64.CPU{}.Decode(code[at:], 0, &ours)
		inst, _ := x86asm.Decode(code[at:], 64)
		field, isField := inst.Args[0].(x86asm.Mem)
		addsOne := inst.Op == x86asm.INC || inst.Op == x86asm.ADD && inst.Args[1] == x86asm.Imm(1)
		if addsOne && isField && inst.MemBytes == counterSize && field.Disp > 0 && field.Base != x86asm.RSP && field.Base != x86asm.RIP {
			offsets = append(offsets, field.Disp)
		}
	}
	return offsets
}
