package golang

import (
	"math"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A goroutine points to its pprof labels: to a slice of pairs of strings, or before Go 1.24 to a map. They never
// change, but may be freed as soon as it has others, so the plan copies them.

const labelsAnchor unwind.AnchorKey = 'g'<<16 | 'o'<<8 | 'l'

const (
	stringSize    = 16
	mostLabels    = 26 // a larger map may still be growing
	longestLabel  = plan.MaxCopy
	mapHeaderSize = 24
	mapBuckets    = 16

	// A bucket has a byte for each of its entries, then their keys, their values, and the next bucket.
	bucketEntries, bucketKeys, bucketNext, bucketSize = 8, 8, 264, 272
	mostBuckets, firstUsedMark                        = 4, 5
)

// unreadLabels stands for those that could not be copied.
var unreadLabels = labels.Of([]labels.Pair{{Key: "truestack.labels", Value: "unread"}})

// labelLayout is what a plan needs to know of them.
type labelLayout struct {
	offset  int64 // in a g; 0 if the program sets none
	isSlice bool
}

// findLabels reports whether there is no more to learn. The types of a program may not be relocated yet.
func (r *instance) findLabels() bool {
	const mostTries = 32
	if r.prepared || !r.program.setsLabels() || r.labels.offset != 0 || r.labelTries == mostTries {
		return true
	}
	r.labelTries++
	return r.findLayouts()
}

func (l labelLayout) write(b *plan.Builder, g plan.Slot) {
	if l.offset == 0 {
		return
	}
	b.Block(func(whole *plan.Block) {
		whole.LeaveIf(plan.IsZero(g))
		set := b.Load(g, l.offset)
		whole.LeaveIf(plan.IsZero(set))
		b.Anchor(labelsAnchor, set)
		first := b.Keep(set, 0)
		if l.isSlice {
			count := b.Keep(set, 8)
			whole.LeaveIf(plan.Below(b.Constant(mostLabels), count))
			copyStrings(b, first, b.Index(first, count, 2*stringSize))
			return
		}
		b.Copy(first, 0, mapHeaderSize)
		bucket := b.Load(first, mapBuckets)
		sizeLog := b.Mask(b.ShiftRight(b.Load(first, 8), 8), math.MaxUint8)
		end := b.Index(bucket, b.ShiftRightBy(b.Constant(mostBuckets), b.Subtract(b.Constant(2), sizeLog)), bucketSize)
		b.Block(func(each *plan.Block) {
			each.LeaveIf(plan.Not(plan.Below(bucket, end)))
			b.List(bucket, bucketSize, bucketNext, func(node plan.Slot) { copyStrings(b, b.Add(node, bucketKeys), b.Add(node, bucketNext)) })
			b.Set(bucket, b.Add(bucket, bucketSize))
			each.RepeatIf(plan.Always)
		})
	})
}

// copyStrings takes an array of them, and moves its start.
func copyStrings(b *plan.Builder, start, end plan.Slot) {
	b.Block(func(each *plan.Block) {
		each.LeaveIf(plan.Not(plan.Below(start, end)))
		b.Copy(start, 0, stringSize)
		b.CopyUpTo(b.Load(start, 0), 0, b.Load(start, 8), longestLabel)
		b.Set(start, b.Add(start, stringSize))
		each.RepeatIf(plan.Always)
	})
}

// Labels implements vm.Labeler.
func (r *instance) Labels(snapshot *unwind.Snapshot) labels.Set {
	set, hasSome := snapshot.Anchor(labelsAnchor)
	if !hasSome {
		return labels.Set{}
	}
	return r.readLabels(set, func(addr, size uint64) []byte {
		if data := snapshot.Bytes(addr, int(size)); data != nil {
			return data
		}
		// An interrupt cannot fetch a page that has not been touched, but a constant never changes.
		if r.program.constants.Moved(r.bias).Contains(addr) {
			return r.memory.bytes(addr, size)
		}
		return nil
	})
}

// A labelReader takes a function that returns nil for what it cannot read.
type labelReader struct {
	read  func(addr, size uint64) []byte
	pairs []labels.Pair
	isCut bool
}

func (r *instance) readLabels(set uint64, read func(addr, size uint64) []byte) labels.Set {
	l := labelReader{read: read}
	first := l.word(set)
	var count uint64
	switch {
	case r.labels.isSlice:
		count = l.word(set + 8)
		for i := range min(count, mostLabels) {
			l.add(first+2*i*stringSize, first+(2*i+1)*stringSize)
		}
	case first != 0:
		count = l.word(first)
		l.addMap(first)
	}
	if l.isCut || uint64(len(l.pairs)) != count {
		return unreadLabels
	}
	return labels.Of(l.pairs)
}

func (l *labelReader) bytes(addr, size uint64) []byte {
	if size == 0 {
		return nil
	}
	data := l.read(addr, size)
	l.isCut = l.isCut || data == nil
	return data
}

func (l *labelReader) word(addr uint64) uint64 { return vm.WordAt(l.bytes(addr, 8), 0) }

func (l *labelReader) text(header uint64) string {
	length := l.word(header + 8)
	text := string(l.bytes(l.word(header), min(length, longestLabel)))
	if length > longestLabel {
		text += "…"
	}
	return text
}

func (l *labelReader) add(key, value uint64) {
	l.pairs = append(l.pairs, labels.Pair{Key: l.text(key), Value: l.text(value)})
}

func (l *labelReader) addMap(header uint64) {
	sizeLog := l.word(header+8) >> 8 & math.MaxUint8
	for i := range min(uint64(1)<<sizeLog, mostBuckets) {
		bucket := l.word(header+mapBuckets) + i*bucketSize
		for links := 0; bucket != 0 && links < mostLabels; links++ {
			for entry, mark := range l.bytes(bucket, bucketEntries) {
				if key := bucket + bucketKeys + uint64(entry)*stringSize; mark >= firstUsedMark {
					l.add(key, key+bucketEntries*stringSize)
				}
			}
			bucket = l.word(bucket + bucketNext)
		}
	}
}
