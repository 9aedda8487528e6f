package tracker

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/stack"
)

// A departure is the stack of a thread as it left a CPU.
type departure struct {
	time   uint64
	sample profile.Sample // its Value is how many waits it stands for, or 0 if there is no departure
	// assumed marks a thread that seemed to be asleep when the recording began.
	assumed bool
	cause   wait.Cause

	futex    uint64  // 0 unless it waits on one
	isShared bool    // with other processes, as far as is known
	queuedIn *target // nil unless it is in that futex's queue
	turns    []turn
	turnedAt uint64 // when the last of those ended
}

// A span is a time off the CPUs. Its end is 0 while it lasts.
type span struct {
	start, end uint64
	preempted  bool
}

// absences pairs a thread's departures with its waits. They come through different rings, so the
// waits may be ahead, and either may be missing.
type absences struct {
	pending departure
	waits   []span
	woken   wake
}

func (a *absences) forget(before uint64) {
	a.waits = slices.DeleteFunc(a.waits, func(w span) bool { return w.end != 0 && w.end < before })
}

func (t *Tracker) depart(p *target, th *thread, d departure) {
	if pending := &th.absences.pending; pending.sample.Value != 0 && !pending.assumed {
		t.unfinishedWaits++
	}
	th.absences.dequeue()
	th.absences.pending = d
	if t.options.Wakers {
		p.enqueue(&th.absences)
	}
	t.settle(&th.absences)
}

// settle adds the pending departure to the profile, if its wait is over.
func (t *Tracker) settle(a *absences) {
	if a.pending.sample.Value == 0 {
		return
	}
	for len(a.waits) > 0 && a.waits[0].start < a.pending.time {
		a.waits = a.waits[1:]
	}
	if len(a.waits) == 0 || a.waits[0].end == 0 {
		return
	}
	w, d := a.waits[0], &a.pending
	if w.preempted {
		d.cause = wait.CPU
		d.turns = nil
	}
	if !w.preempted || t.options.CountsPreemption {
		d.sample.Labels = t.withCause(d.sample.Labels, d.cause)
		t.addBlamed(a, w)
	}
	a.dequeue()
	a.woken = wake{}
	a.pending, a.waits = departure{}, a.waits[1:]
}

// Asleep reports a thread that had left its CPU before the recording began. Its wait counts from since,
// which may be earlier than its snapshot. The cause is what its kernel stack tells. It returns how its walk ended.
func (t *Tracker) Asleep(sample *capture.Sample, since uint64, cause wait.Cause) stack.End {
	sample.Leaving, sample.Value = true, 1
	t.Sample(sample)
	t.SwitchOut(since, sample.Thread, false)
	pending := &t.target(sample.PID).thread(sample.TID).absences.pending
	pending.time, pending.assumed = since, true
	if pending.cause == wait.Other {
		pending.cause = cause
	}
	return t.crew.own().trace.End
}

// SwitchOut implements capture.Handler.
func (t *Tracker) SwitchOut(at uint64, thread capture.Thread, preempted bool) {
	if thread.PID <= 0 { // an idle CPU, or a thread that has exited
		return
	}
	a := &t.target(thread.PID).thread(thread.TID).absences
	if last := len(a.waits) - 1; last >= 0 && a.waits[last].end == 0 {
		a.waits = a.waits[:last]
	}
	a.waits = append(a.waits, span{start: at, preempted: preempted})
}

// SwitchIn implements capture.Handler.
func (t *Tracker) SwitchIn(at uint64, thread capture.Thread) {
	if p := t.processes[thread.PID]; p != nil && p.threads[thread.TID] != nil {
		t.latest = max(t.latest, at)
		t.resume(&p.threads[thread.TID].absences, at)
	}
}

func (t *Tracker) resume(a *absences, at uint64) {
	if last := len(a.waits) - 1; last >= 0 && a.waits[last].end == 0 {
		a.waits[last].end = max(at, a.waits[last].start)
		t.settle(a)
	}
}

// EndWaits counts the waits that are still going on, up to the given time. It returns how many
// waits were sampled and never seen to end.
func (t *Tracker) EndWaits(at uint64) (lost uint64) {
	for _, p := range t.processes {
		for _, th := range p.threads {
			if th.exitedAt == 0 {
				t.resume(&th.absences, at)
			}
		}
	}
	return t.unfinishedWaits
}
