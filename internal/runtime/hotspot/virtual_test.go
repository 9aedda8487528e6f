package hotspot

import (
	"encoding/binary"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

func TestCensusEndsAtItsLimit(t *testing.T) {
	s := census{continuations: &continuations{objects: &objects{}}, seen: map[uint64]bool{8: true, 16: true}, limit: 2}
	if s.isNew(24) || len(s.seen) != 2 || !s.isCut {
		t.Errorf("it has seen %v, and knows of more: %v", s.seen, s.isCut)
	}
}

func TestChunksPastTheLimitAreNotFollowed(t *testing.T) {
	const class, link = 0x1000, 2 * wordSize
	c := continuations{objects: &objects{}, chunkClass: class, tail: link, parent: link}
	// Each object is a chunk with no frames, and leads to the address before its own.
	fields := make([]byte, copiedOfObject)
	binary.LittleEndian.PutUint64(fields[wordSize:], class)
	heap := heapView{
		bytes: func(addr uint64, _ int) ([]byte, bool) {
			binary.LittleEndian.PutUint64(fields[link:], addr-1)
			return fields, true
		},
		follow: func(field []byte) uint64 { return vm.WordAt(field, 0) },
	}
	for chunks, want := range map[uint64]stack.End{65_535: 0, 65_536: stack.EndBadAddress} {
		if _, end := c.appendFrozen(nil, heap, chunks+1); end != want {
			t.Errorf("%d chunks end as %v, want %v", chunks, end, want)
		}
	}
}
