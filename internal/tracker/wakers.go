package tracker

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A lock passes through many hands while one thread waits for it, and the last may have held it for only
// an instant. So each wake on a futex ends a turn for all who wait on it, and the turn is that waker's.

// A turn is the part of a wait that one waker is to blame for.
type turn struct {
	waker  profile.StackID
	length uint64
}

// orderedTurns is how many turns of a wait keep their place in time. The later ones are summed by waker.
const orderedTurns = 32

// A wake is when a thread was last woken, and by whom. Its time is 0 if it never was.
type wake struct {
	time  uint64
	waker profile.StackID
}

// A thread can be woken while it is still on its way off the CPU.
const earlyWake = uint64(50 * time.Microsecond)

// enqueue follows a departure.
func (p *target) enqueue(a *absences) {
	if futex := a.pending.futex; futex != 0 {
		if p.futexes == nil {
			p.futexes = map[uint64][]*absences{}
		}
		p.futexes[futex] = append(p.futexes[futex], a)
		a.pending.queuedIn = p
	}
}

func (a *absences) dequeue() {
	p, futex := a.pending.queuedIn, a.pending.futex
	if p == nil {
		return
	}
	a.pending.queuedIn = nil
	p.futexes[futex] = slices.DeleteFunc(p.futexes[futex], func(other *absences) bool { return other == a })
	if len(p.futexes[futex]) == 0 {
		delete(p.futexes, futex)
	}
}

var wakerNames = map[capture.Waker]string{
	capture.WakerThread: marks.ExitWaker, capture.WakerKernel: marks.KernelWaker, capture.WakerOutsider: marks.OutsiderWaker,
}

func (t *Tracker) wakeWithoutStack(sample *capture.Sample) {
	name := wakerNames[sample.Wake.By]
	trace := &t.crew.own().trace
	trace.Locations = append(trace.Locations[:0], marks.WakeLocation(name))
	trace.End = stack.EndComplete
	t.noteWake(sample, trace)
}

func (t *Tracker) noteWake(sample *capture.Sample, waker *stack.Trace) {
	woken, now := sample.Wake.Woken, sample.Snapshot.Time
	p := t.processes[woken.PID]
	if p == nil || p.threads[woken.TID] == nil {
		return
	}
	a := &p.threads[woken.TID].absences
	a.woken = wake{now, t.stacks.builder.InternWaker(waker)}
	if a.pending.queuedIn == nil {
		return
	}
	a.dequeue()
	if !a.pending.isHandedOverBy(sample) {
		return
	}
	for _, other := range p.futexes[a.pending.futex] {
		other.pending.endTurn(now, a.woken.waker)
	}
}

// isHandedOverBy tells a wake on the futex from a timeout or a signal, which change nothing for the other waiters.
func (d *departure) isHandedOverBy(waker *capture.Sample) bool {
	switch {
	case waker.Wake.By == capture.WakerKernel:
		return false
	case waker.PID != waker.Wake.Woken.PID: // it may have the futex at another address
		return d.isShared
	}
	return waker.Wake.Argument == d.futex
}

func (d *departure) endTurn(now uint64, waker profile.StackID) {
	since := max(d.time, d.turnedAt)
	if now <= since {
		return
	}
	d.turnedAt = now
	joinable := d.turns[min(max(len(d.turns)-1, 0), orderedTurns):]
	if i := slices.IndexFunc(joinable, func(t turn) bool { return t.waker == waker }); i >= 0 {
		joinable[i].length += now - since
		return
	}
	d.turns = append(d.turns, turn{waker, now - since})
}

// addBlamed adds a wait in as many parts as it has wakers. A part that nobody has ended has only the waiter's stack.
func (t *Tracker) addBlamed(a *absences, w span) {
	d, at := &a.pending, w.start
	add := func(id profile.StackID, length uint64) {
		part := d.sample
		part.Stack = id
		part.Value *= int64(length)
		t.stacks.add(at, part)
		at += length
	}
	for _, each := range d.turns {
		add(t.stacks.builder.Woken(d.sample.Stack, each.waker), min(each.length, w.end-at))
	}
	last := d.sample.Stack
	if !w.preempted && a.woken.time != 0 && a.woken.time+earlyWake >= d.time && a.woken.time <= w.end {
		last = t.stacks.builder.Woken(last, a.woken.waker)
	}
	add(last, w.end-at)
}
