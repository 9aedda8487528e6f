package protocol

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/symbols"
)

const (
	// How many lookups make it worth using a second core, and worth sorting for the caches alone.
	leastShared, leastSorted = 512, 8 << 10
	mostLookups              = 32 << 10
	// usualText is the size of replies that a batch aims at. Past mostText, the rest are left for later.
	usualText = 3 << 20
	mostText  = 4 * usualText
)

// A batch answers lookups in order of address. At random addresses a lookup mostly waits for memory, but
// its neighbour has just read what it needs. The upper addresses go to a second core, if there is one.
type batch struct {
	table    *symbols.Table
	describe Describer
	addrs    []uint64

	replySize int    // the mean of the last batch; 0 before the table's first, which is short
	pivot     uint64 // it stays for the table, so that no part of the file is decoded twice
	pivotOf   *symbols.Table

	sorted       []uint64
	ranks        []uint32 // where each of addrs is in sorted
	starts       []uint32
	lower, upper half
}

// A half is the replies for a run of the sorted addresses.
type half struct {
	first  int
	text   []byte
	bounds []uint32 // of each reply, and one more
}

func (b *batch) isFull() bool {
	if b.replySize == 0 {
		return len(b.addrs) >= leastShared
	}
	return len(b.addrs) >= min(max(usualText/b.replySize, leastShared), mostLookups)
}

// answer empties the batch into w, in the order in which it was filled.
func (b *batch) answer(w *bulkWriter) {
	if len(b.addrs) == 0 {
		return
	}
	isPrepared := len(b.addrs) >= leastShared && b.prepare()
	size := 0
	for i, addr := range b.addrs {
		var reply []byte
		if isPrepared {
			reply = b.reply(int(b.ranks[i]))
		}
		before := len(w.text)
		if reply != nil {
			w.text = append(w.text, reply...)
		} else {
			w.text = b.describe(w.text, b.table, addr)
		}
		size += len(w.text) - before
		w.flushIfFull()
	}
	b.replySize = size/len(b.addrs) + 1
	b.addrs = b.addrs[:0]
}

// reply returns nil if there was no room for it.
func (b *batch) reply(rank int) []byte {
	h := &b.lower
	if rank >= b.upper.first {
		h = &b.upper
	}
	if i := rank - h.first; i+1 < len(h.bounds) {
		return h.text[h.bounds[i]:h.bounds[i+1]]
	}
	return nil
}

// prepare makes the replies, and reports whether that was worth it.
func (b *batch) prepare() bool {
	var twin *symbols.Table
	if runtime.GOMAXPROCS(0) > 1 {
		twin = b.table.Twin()
	}
	if twin == nil && len(b.addrs) < leastSorted {
		return false
	}
	b.sort()
	if b.pivotOf != b.table {
		b.pivotOf = b.table
		b.pivot = b.sorted[len(b.sorted)/2]
	}
	b.upper.first, _ = slices.BinarySearch(b.sorted, b.pivot)
	var second sync.WaitGroup
	if twin != nil {
		second.Go(func() {
			twin.InflateAhead()
			b.upper.fill(b.sorted[b.upper.first:], twin, b.describe)
		})
	}
	b.lower.fill(b.sorted[:b.upper.first], b.table, b.describe)
	if twin == nil {
		b.upper.fill(b.sorted[b.upper.first:], b.table, b.describe)
	}
	second.Wait()
	return true
}

func (h *half) fill(addrs []uint64, table *symbols.Table, describe Describer) {
	if h.text == nil {
		h.text = make([]byte, 0, usualText*5/8)
	}
	text, bounds := h.text[:0], h.bounds[:0]
	bounds = append(bounds, 0)
	for _, addr := range addrs {
		if len(text) >= mostText/2 {
			break
		}
		text = describe(text, table, addr)
		bounds = append(bounds, uint32(len(text)))
	}
	h.text, h.bounds = text, bounds
}

// sort only sorts into equal slices of the range, about one for every two addresses. That is near enough, and
// an exact order would cost half as much as the lookups.
func (b *batch) sort() {
	low := slices.Min(b.addrs)
	span := slices.Max(b.addrs) - low
	shift := bits.Len64(span / uint64(len(b.addrs)))
	b.starts = append(b.starts[:0], make([]uint32, span>>shift+2)...)
	for _, addr := range b.addrs {
		b.starts[(addr-low)>>shift+1]++
	}
	for i := range b.starts[1:] {
		b.starts[i+1] += b.starts[i]
	}
	b.sorted = slices.Grow(b.sorted[:0], len(b.addrs))[:len(b.addrs)]
	b.ranks = slices.Grow(b.ranks[:0], len(b.addrs))[:len(b.addrs)]
	for i, addr := range b.addrs {
		next := &b.starts[(addr-low)>>shift]
		b.sorted[*next] = addr
		b.ranks[i] = *next
		*next++
	}
}
