package hotspot

// A codeHeap is one part of the code cache. Its map has a byte for each segment, which says how
// many segments to go back on the way to the start of the block.
type codeHeap struct {
	low, end   uint64
	segmentMap uint64
	shift      uint64
	// latest has the blob that was last read in each segment. Every frame asks for one, and an
	// array costs half the cache misses of a map.
	latest []*[segmentsPerChunk]*blob
}

const segmentsPerChunk = 1 << 10

func readHeaps(mem *memory, layout *layout) (heaps []codeHeap) {
	const maxHeaps, maxSize, minShift, maxShift = 16, 2 << 30, 5, 16
	l := &layout.heap
	array := mem.get(0, l.all)
	elements := mem.get(array, l.elements)
	for i := range min(mem.get(array, l.count), maxHeaps) {
		addr := mem.Word(elements + i*wordSize)
		h := codeHeap{
			low: mem.get(addr+l.memory.offset, l.low), end: mem.get(addr+l.memory.offset, l.end),
			segmentMap: mem.get(addr+l.segmentMap.offset, l.low), shift: mem.get(addr, l.segmentShift),
		}
		if h.low < h.end && h.end-h.low <= maxSize && minShift <= h.shift && h.shift <= maxShift {
			h.latest = make([]*[segmentsPerChunk]*blob, h.segmentOf(h.end)/segmentsPerChunk+1)
			heaps = append(heaps, h)
		}
	}
	return heaps
}

// heapAt returns nil for an address outside the code cache.
func (r *reader) heapAt(addr uint64) *codeHeap {
	for i := range r.heaps {
		if h := &r.heaps[i]; h.low <= addr && addr < h.end {
			return h
		}
	}
	return nil
}

func (h *codeHeap) segmentOf(addr uint64) uint64 { return (addr - h.low) >> h.shift }

// latestAt returns the blob that was last seen to hold an address of the heap, or nil.
func (h *codeHeap) latestAt(addr uint64) *blob {
	segment := h.segmentOf(addr)
	chunk := h.latest[segment/segmentsPerChunk]
	if chunk == nil {
		return nil
	}
	if b := chunk[segment%segmentsPerChunk]; b != nil && b.Contains(addr) {
		return b
	}
	return nil
}

// note takes a blob that holds an address of the heap.
func (h *codeHeap) note(b *blob) {
	last := h.segmentOf(min(b.End, h.end) - 1)
	for segment := h.segmentOf(max(b.Start, h.low)); segment <= last; segment++ {
		if h.latest[segment/segmentsPerChunk] == nil {
			h.latest[segment/segmentsPerChunk] = new([segmentsPerChunk]*blob)
		}
		h.latest[segment/segmentsPerChunk][segment%segmentsPerChunk] = b
	}
}

// blockAt returns the start of the block that now holds an address of the heap, or 0.
func (h *codeHeap) blockAt(mem *memory, addr uint64) uint64 {
	const window, maxReads = 512, 1 << 10
	segment := h.segmentOf(addr)
	for range maxReads {
		first := segment - min(segment, window-1)
		hops := mem.Peek(h.segmentMap+first, segment-first+1)
		for segment-first < uint64(len(hops)) {
			switch hop := uint64(hops[segment-first]); {
			case hop == 0:
				return h.low + segment<<h.shift
			case hop == freeSegment || hop > segment:
				return 0
			default:
				segment -= hop
			}
		}
		if segment >= first {
			break
		}
	}
	return 0
}
