package codemap

import "slices"

// A JIT adds ranges by the hundred thousand, so they are kept in blocks: an insertion shifts one
// block and not the whole list.
const maxBlockLen = 128

// sortedRanges holds disjoint ranges in address order. No block is empty.
type sortedRanges[Code any] struct {
	blocks [][]liveRange[Code]
}

// position finds the first range that ends after addr; block is len(s.blocks) if there is none.
// The searches are written out because the walker runs them whenever a stack changes module.
func (s *sortedRanges[Code]) position(addr uint64) (block, index int) {
	for high := len(s.blocks); block < high; {
		mid := int(uint(block+high) >> 1)
		if b := s.blocks[mid]; b[len(b)-1].End > addr {
			high = mid
		} else {
			block = mid + 1
		}
	}
	if block == len(s.blocks) {
		return block, 0
	}
	ranges := s.blocks[block]
	for high := len(ranges); index < high; {
		mid := int(uint(index+high) >> 1)
		if ranges[mid].End > addr {
			high = mid
		} else {
			index = mid + 1
		}
	}
	return block, index
}

func (s *sortedRanges[Code]) firstEndingAfter(addr uint64) *liveRange[Code] {
	block, index := s.position(addr)
	if block == len(s.blocks) {
		return nil
	}
	return &s.blocks[block][index]
}

func (s *sortedRanges[Code]) insert(r liveRange[Code]) {
	if len(s.blocks) == 0 {
		s.blocks = append(s.blocks, []liveRange[Code]{r})
		return
	}
	block, index := s.position(r.Start)
	if block == len(s.blocks) {
		block--
		index = len(s.blocks[block])
	}
	ranges := slices.Insert(s.blocks[block], index, r)
	if len(ranges) > maxBlockLen {
		s.blocks = slices.Insert(s.blocks, block+1, slices.Clone(ranges[maxBlockLen/2:]))
		ranges = slices.Delete(ranges, maxBlockLen/2, len(ranges))
	}
	s.blocks[block] = ranges
}

func (s *sortedRanges[Code]) delete(start uint64) {
	block, index := s.position(start)
	s.blocks[block] = slices.Delete(s.blocks[block], index, index+1)
	if len(s.blocks[block]) == 0 {
		s.blocks = slices.Delete(s.blocks, block, block+1)
	}
}
