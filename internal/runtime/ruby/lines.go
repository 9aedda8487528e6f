package ruby

import (
	"math/bits"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A lineTable has an entry for each position at which the line changes. Its index is a set of those positions,
// kept so that it is quick to count how many lie up to a given one.
type lineTable struct{ entries, index []byte }

const (
	// The counts for the first positions are spelled out.
	firstPositions, countsPerWord, countBits = 54, 9, 7
	firstSize                                = firstPositions / countsPerWord * word
	// A block has the count of all before it, a word of shortcuts, and a bit for each of its positions.
	blockPositions, blockSet, blockSize = 512, 2 * word, 80
)

// readLines returns nil if the table cannot be read.
func readLines(memory *vm.Memory, h *header) *lineTable {
	t := &lineTable{entries: memory.Span(h.lineEntries, h.lineEntries+uint64(h.lineCount)*lineEntrySize)}
	if t.entries == nil {
		return nil
	}
	if h.lineCount == 1 {
		return t
	}
	length := uint64(h.length)
	size := (min(length, firstPositions) + countsPerWord - 1) / countsPerWord * word
	size += (max(length, firstPositions) - firstPositions + blockPositions - 1) / blockPositions * blockSize
	t.index = memory.Span(h.lineIndex, h.lineIndex+size)
	if t.index == nil {
		return nil
	}
	return t
}

func (t *lineTable) at(position uint64) int {
	entry := uint64(0)
	if t.index != nil {
		entry = t.countUpTo(position) - 1
	}
	if entry >= uint64(len(t.entries)/lineEntrySize) {
		return 0
	}
	return int(int32(intAt(t.entries, int64(entry)*lineEntrySize)))
}

func (t *lineTable) countUpTo(position uint64) uint64 {
	if position < firstPositions {
		return vm.WordAt(t.index, position/countsPerWord*word) >> (position % countsPerWord * countBits) & (1<<countBits - 1)
	}
	position -= firstPositions
	block := firstSize + position/blockPositions*blockSize
	position %= blockPositions
	count := int(uint32(vm.WordAt(t.index, block)))
	for n := range position / 64 {
		count += bits.OnesCount64(vm.WordAt(t.index, block+blockSet+n*word))
	}
	last := vm.WordAt(t.index, block+blockSet+position/64*word)
	return uint64(count + bits.OnesCount64(last<<(63-position%64)))
}
