//go:build linux

package perfevent

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A change is any record but a sample: a mapping, a new thread, an exec, an exit, a switch.
type change struct {
	header
	time uint64
	body []byte
}

// changeQueue puts the changes of all CPUs in time order.
type changeQueue struct {
	rings   []*ring
	pending []change // sorted by time
}

// fill reads the rings and returns the time up to which no change can still be unread. The rings
// are read one after the other, so a first pass can see an effect and miss its cause; a second
// one sees every cause of what the first saw.
func (q *changeQueue) fill() (horizon uint64) {
	if q.read(); len(q.pending) == 0 {
		return 0
	}
	horizon = q.pending[len(q.pending)-1].time
	q.read()
	return horizon
}

func (q *changeQueue) read() {
	known := len(q.pending)
	for _, r := range q.rings {
		position, head := r.tail(), r.head()
		for position < head {
			h := r.header(position)
			// Every record ends with its time.
			q.pending = append(q.pending, change{h, r.word(position + h.size - 8), slices.Concat(r.bytes(position+headerSize, h.size-headerSize))})
			position += h.size
		}
		r.release(position)
	}
	if len(q.pending) > known {
		slices.SortStableFunc(q.pending, func(a, b change) int { return cmp.Compare(a.time, b.time) })
	}
}

// deliver hands over the changes up to a time.
func (q *changeQueue) deliver(until uint64, handler capture.Handler) {
	for len(q.pending) > 0 && q.pending[0].time <= until {
		q.pending[0].deliver(handler)
		q.pending = q.pending[1:]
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
	case unix.PERF_RECORD_LOST:
		handler.MissedChanges(c.time)
	default:
		c.record().Deliver(handler)
	}
}

func (c *change) record() *perfrecord.Change {
	return &perfrecord.Change{Kind: c.kind, Misc: c.misc, Time: c.time, Body: c.body}
}
