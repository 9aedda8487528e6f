package protocol

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/symbols"
)

const (
	// leastBatch is how many lookups make it worth putting them in order.
	leastBatch = 512
	// usualText is the size of replies that a batch aims at. Past mostText, the rest are left for later.
	usualText = 4 << 20
	mostText  = 4 * usualText
	mostBatch = 64 << 10
)

// A batch answers lookups in order of address. At random addresses a lookup mostly waits for memory, but
// its neighbour has just read what it needs. The upper addresses go to a second core, if there is one.
type batch struct {
	table    *symbols.Table
	describe Describer
	addrs    []uint64

	replySize int    // the mean of the last batch; 0 before the table's first, which is short and finds its debug files
	pivot     uint64 // it stays for the table, so that no part of the file is decoded twice
	pivotOf   *symbols.Table
	order     []uint32 // indexes of addrs
	starts    []uint32
	extents   []extent // by index
	texts     [2][]byte
}

// An extent is where a reply is. It is empty if the reply has not been made.
type extent struct{ start, end uint32 }

func (b *batch) isFull() bool {
	if b.replySize == 0 {
		return len(b.addrs) >= leastBatch-1
	}
	return len(b.addrs) >= min(max(usualText/b.replySize, leastBatch), mostBatch)
}

// answer empties the batch into w, in the order in which it was filled.
func (b *batch) answer(w *bulkWriter) {
	if len(b.addrs) == 0 {
		return
	}
	b.extents = append(b.extents[:0], make([]extent, len(b.addrs))...)
	if len(b.addrs) >= leastBatch {
		b.prepare()
	}
	size := 0
	for i, addr := range b.addrs {
		before := len(w.text)
		if e := b.extents[i]; e.end > 0 {
			w.text = append(w.text, b.texts[b.halfOf(addr)][e.start:e.end]...)
		} else {
			w.text = b.describe(w.text, b.table, addr)
		}
		size += len(w.text) - before
		w.flushIfFull()
	}
	b.replySize = size/len(b.addrs) + 1
	b.addrs = b.addrs[:0]
}

func (b *batch) halfOf(addr uint64) int {
	if addr < b.pivot {
		return 0
	}
	return 1
}

func (b *batch) prepare() {
	b.sort()
	if b.pivotOf != b.table {
		b.pivotOf = b.table
		b.pivot = b.addrs[b.order[len(b.order)/2]]
	}
	var twin *symbols.Table
	if runtime.GOMAXPROCS(0) > 1 {
		twin = b.table.Twin()
	}
	var upper sync.WaitGroup
	if twin != nil {
		upper.Go(func() { b.prepareHalf(1, twin) })
	} else {
		defer b.prepareHalf(1, b.table)
	}
	b.prepareHalf(0, b.table)
	upper.Wait()
}

func (b *batch) prepareHalf(half int, table *symbols.Table) {
	text := slices.Grow(b.texts[half][:0], usualText*5/8)
	for _, i := range b.order {
		if addr := b.addrs[i]; b.halfOf(addr) == half && len(text) < mostText/2 {
			start := len(text)
			text = b.describe(text, table, addr)
			b.extents[i] = extent{uint32(start), uint32(len(text))}
		}
	}
	b.texts[half] = text
}

// sort only sorts into as many equal slices of the range as there are addresses. That is near enough, and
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
	b.order = append(b.order[:0], make([]uint32, len(b.addrs))...)
	for i, addr := range b.addrs {
		next := &b.starts[(addr-low)>>shift]
		b.order[*next] = uint32(i)
		*next++
	}
}
