package perfdata

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
)

// An old perf marks no rounds, so the older half of the queue goes whenever it holds this much.
const maxQueuedBytes = 64 << 20

// An entry is a sample or a change.
type entry struct {
	time   uint64
	size   int // roughly, in memory
	sample *queuedSample
	change *perfrecord.Change
}

// A queue puts records in time order. In each round perf copies one CPU's ring after another, so
// when a round ends, nothing is still to come that is older than the newest of the round before.
type queue struct {
	deliver func(*entry)

	entries              []entry
	bytes                int
	newest, newestBefore uint64
}

func (q *queue) add(e entry) {
	q.entries = append(q.entries, e)
	q.newest = max(q.newest, e.time)
	q.bytes += e.size + 128
	if q.bytes > maxQueuedBytes {
		q.sort()
		q.flush(q.entries[len(q.entries)/2].time)
	}
}

func (q *queue) endRound() {
	q.flush(q.newestBefore)
	q.newestBefore = q.newest
}

func (q *queue) sort() {
	slices.SortStableFunc(q.entries, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
}

// flush delivers the entries up to a time.
func (q *queue) flush(until uint64) {
	q.sort()
	done := 0
	for ; done < len(q.entries) && q.entries[done].time <= until; done++ {
		q.deliver(&q.entries[done])
		q.bytes -= q.entries[done].size + 128
	}
	q.entries = slices.Delete(q.entries, 0, done)
}
