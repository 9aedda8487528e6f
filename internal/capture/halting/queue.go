//go:build linux

package halting

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
)

// These count the bytes of copies that wait to be read.
const (
	wakeAt    = 4 << 20
	maxQueued = 64 << 20
)

// A queue takes what the workers have seen to the reader, so that no halt waits for a walk.
type queue struct {
	due         chan struct{}
	interrupted atomic.Bool
	lost        atomic.Uint64
	marked      []entry

	entriesMu sync.Mutex
	entries   []entry
	bytes     int
}

// An entry is either a change, or a sample that counts some times.
type entry struct {
	change func(capture.Handler)
	sample *capture.Sample
	times  int
}

// addChange wakes the reader at once: a file must be opened while its process lives.
func (q *queue) addChange(change func(capture.Handler)) {
	q.entriesMu.Lock()
	defer q.entriesMu.Unlock()
	q.entries = append(q.entries, entry{change: change})
	q.wake()
}

func (q *queue) addSample(sample *capture.Sample, times int) {
	q.entriesMu.Lock()
	defer q.entriesMu.Unlock()
	if q.bytes >= maxQueued {
		q.lost.Add(uint64(times))
		return
	}
	for _, region := range sample.Snapshot.Regions {
		q.bytes += cap(region.Data)
	}
	q.entries = append(q.entries, entry{sample: sample, times: times})
	if q.bytes >= wakeAt {
		q.wake()
	}
}

func (q *queue) wake() {
	select {
	case q.due <- struct{}{}:
	default:
	}
}

func (q *queue) take() []entry {
	q.entriesMu.Lock()
	defer q.entriesMu.Unlock()
	taken := q.entries
	q.entries, q.bytes = nil, 0
	return taken
}

// Lost returns how many samples found no room, or were due long before their thread was halted.
func (q *queue) Lost() uint64 { return q.lost.Load() }

// Wait returns when there is something to read soon, after the timeout, or once Interrupt was called.
func (q *queue) Wait(timeout time.Duration) {
	if q.interrupted.Load() {
		return
	}
	select {
	case <-q.due:
	case <-time.After(timeout):
	}
}

// Interrupt makes every Wait return at once. Any goroutine may call it.
func (q *queue) Interrupt() {
	q.interrupted.Store(true)
	q.wake()
}

// Read hands over what has happened since the last call.
func (q *queue) Read(handler capture.Handler) {
	for _, e := range q.take() {
		if e.change != nil {
			e.change(handler)
		} else {
			e.deliver(handler.Sample)
		}
	}
}

func (e *entry) deliver(handle func(*capture.Sample)) {
	for range e.times {
		sample := *e.sample // a handler may change it
		handle(&sample)
	}
}

// Mark notes which samples have arrived. With Drain it stands in for Read, unless the sampler is alone.
func (q *queue) Mark() {
	q.marked = append(q.marked, q.take()...)
	slices.SortFunc(q.marked, func(a, b entry) int { return cmp.Compare(a.sample.Snapshot.Time, b.sample.Snapshot.Time) })
}

// Drain hands over the marked samples up to a time, oldest first.
func (q *queue) Drain(until uint64, handle func(*capture.Sample)) {
	for len(q.marked) > 0 && q.marked[0].sample.Snapshot.Time <= until {
		q.marked[0].deliver(handle)
		q.marked = q.marked[1:]
	}
}
