package perfevent

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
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
	case unix.PERF_RECORD_MMAP2:
		thread := readThread(&r)
		m := capture.Mapping{Start: r.U64(), Executable: true}
		m.End, m.Offset = m.Start+r.U64(), r.U64()
		m.File = capture.FileID{Major: r.U32(), Minor: r.U32(), Inode: r.U64(), Generation: r.U64()}
		r.Skip(8) // protection, flags
		m.Path = string(r.CString())
		handler.Map(c.time, thread, m)
	case unix.PERF_RECORD_COMM:
		thread := readThread(&r)
		if c.misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			handler.Exec(c.time, thread)
		}
		handler.Rename(thread, string(r.CString()))
	case unix.PERF_RECORD_FORK:
		parent, child := c.relatives()
		handler.Fork(c.time, parent, child)
	case unix.PERF_RECORD_EXIT:
		_, thread := c.relatives()
		handler.Exit(c.time, thread)
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		r.Skip(uint64(r.Len() - 16)) // the record ends with its thread and time
		if thread := readThread(&r); c.misc&unix.PERF_RECORD_MISC_SWITCH_OUT != 0 {
			handler.SwitchOut(c.time, thread, c.misc&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0)
		} else {
			handler.SwitchIn(c.time, thread)
		}
	case unix.PERF_RECORD_LOST:
		handler.MissedChanges(c.time)
	}
}

func readThread(r *wire.Reader) capture.Thread {
	return capture.Thread{PID: int(r.U32()), TID: int(r.U32())}
}

// relatives reads a fork or an exit.
func (c *change) relatives() (parent, thread capture.Thread) {
	r := wire.NewReader(c.body)
	thread.PID, parent.PID, thread.TID, parent.TID = int(r.U32()), int(r.U32()), int(r.U32()), int(r.U32())
	return parent, thread
}
