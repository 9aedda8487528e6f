//go:build linux

package perfevent

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A change is any record but a sample: a mapping, a new thread, an exec, an exit, a switch.
type change struct {
	header
	time uint64
	body []byte
}

// Our own kinds of change, which enclose a time in which the kernel's may be missing.
const (
	gapStart = 1<<31 + iota
	gapEnd
)

// changeQueue puts the changes of all CPUs in time order.
type changeQueue struct {
	mappings *ringSet // and threads
	switches *ringSet // nil unless a counter samples threads as they leave a CPU
	pending  []change // sorted by time

	readAt         uint64
	drops          map[*ring]uint64 // as they were last counted
	missedSwitches bool
}

// latest returns the time of the latest change that has been read and not delivered, or 0.
func (q *changeQueue) latest() uint64 {
	if len(q.pending) == 0 {
		return 0
	}
	return q.pending[len(q.pending)-1].time
}

func (q *changeQueue) read() {
	known, began := len(q.pending), clock.Now()
	for _, r := range q.mappings.byCPU {
		since, overflowed := q.readRing(r)
		if overflowed {
			q.pending = append(q.pending, change{header: header{kind: gapStart}, time: since}, change{header: header{kind: gapEnd}, time: clock.Now()})
		}
	}
	if q.switches != nil {
		for _, r := range q.switches.byCPU {
			_, overflowed := q.readRing(r)
			q.missedSwitches = q.missedSwitches || overflowed
		}
	}
	q.readAt = began
	if len(q.pending) > known {
		q.sort()
	}
}

func (q *changeQueue) sort() {
	slices.SortStableFunc(q.pending, func(a, b change) int { return cmp.Compare(a.time, b.time) })
}

// mark adds one of our own changes.
func (q *changeQueue) mark(kind uint32, time uint64) {
	q.pending = append(q.pending, change{header: header{kind: kind}, time: time})
	q.sort()
}

// readRing also reports whether the ring has dropped records, and a time before the first of those.
// The kernel's own word of it comes too late: with the next record on that CPU, if there is one.
func (q *changeQueue) readRing(r *ring) (since uint64, overflowed bool) {
	const largestRecord = unix.PathMax + 256
	size, margin := uint64(len(r.data)), uint64(largestRecord)
	if !countsDrops() {
		margin = min(margin, size/4) // or a small ring would always seem to have overflowed
	}
	start := r.tail()
	hasRoomAt := func(position uint64) bool { return position-start+margin <= size }

	since = q.readAt
	position := start
	for head := r.head(); position < head; {
		h := r.header(position)
		time := r.word(position + h.size - 8) // every record ends with it
		q.pending = append(q.pending, change{h, time, slices.Concat(r.bytes(position+headerSize, h.size-headerSize))})
		if hasRoomAt(position) {
			since = time
		}
		position += h.size
	}
	r.release(position)

	if hasRoomAt(r.head()) {
		return 0, false
	}
	if !countsDrops() {
		return since, true
	}
	before := q.drops[r]
	q.drops[r] = r.drops()
	return since, q.drops[r] != before
}

// deliver hands over the changes up to a time.
func (q *changeQueue) deliver(until uint64, handler capture.Handler) {
	for len(q.pending) > 0 && q.pending[0].time <= until {
		next := q.pending[0]
		q.pending = q.pending[1:] // first, since the handler may look at what is to come
		next.deliver(handler)
	}
}

func (c *change) deliver(handler capture.Handler) {
	r := wire.NewReader(c.body)
	switch c.kind {
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		r.Skip(uint64(r.Len() - 16)) // the record ends with its thread and time
		if thread := perfrecord.ReadThread(&r); c.misc&unix.PERF_RECORD_MISC_SWITCH_OUT != 0 {
			handler.SwitchOut(c.time, thread, c.misc&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0)
		} else {
			handler.SwitchIn(c.time, thread)
		}
	case gapStart:
		handler.GapStart(c.time)
	case gapEnd:
		handler.GapEnd(c.time)
	default:
		c.record().Deliver(handler)
	}
}

func (c *change) record() *perfrecord.Change {
	misc := c.misc
	if c.kind == unix.PERF_RECORD_MMAP2 {
		// We never ask for build IDs. While another profiler does, the kernel may leave its flag on
		// our records, which still hold an inode.
		misc &^= unix.PERF_RECORD_MISC_MMAP_BUILD_ID
	}
	return &perfrecord.Change{Kind: c.kind, Misc: misc, Time: c.time, Body: c.body}
}

// StillTrue takes the mappings that a process has now, and returns those that it already had when the
// last change was handed over. It reports false if that cannot be known, as after an exec.
func (s *Session) StillTrue(pid int, mappings []capture.Mapping) ([]capture.Mapping, bool) {
	s.changes.read()
	for i := range s.changes.pending {
		c := s.changes.pending[i].record()
		switch c.Kind {
		case gapStart:
			return nil, false
		case unix.PERF_RECORD_COMM:
			r := wire.NewReader(c.Body)
			if c.Misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 && perfrecord.ReadThread(&r).PID == pid {
				return nil, false
			}
		case unix.PERF_RECORD_FORK:
			if parent, child := c.Relatives(); child.PID == pid && parent.PID != pid {
				return nil, false
			}
		case unix.PERF_RECORD_MMAP2:
			if thread, later := c.Mapping(); thread.PID == pid {
				mappings = without(mappings, later.Start, later.End)
			}
		}
	}
	return mappings, true
}

// without cuts a span out of some mappings. The kernel may have merged it with an older neighbour.
func without(mappings []capture.Mapping, start, end uint64) []capture.Mapping {
	var kept []capture.Mapping
	for _, m := range mappings {
		if m.End <= start || end <= m.Start {
			kept = append(kept, m)
			continue
		}
		if m.Start < start {
			below := m
			below.End = start
			kept = append(kept, below)
		}
		if end < m.End {
			above := m
			above.Start, above.Offset = end, m.Offset+end-m.Start
			kept = append(kept, above)
		}
	}
	return kept
}
