package tracker

import (
	"time"
)

// A process that gives no sample for this long is dropped, and read again if it gives one. It may
// have left the cgroup, and then we would never see it end.
const idleLimit = uint64(5 * time.Minute)

// KeepIdle is for a source that tells its target's processes from others by [Tracker.Follows].
func (t *Tracker) KeepIdle() { t.keepsIdle = true }

// MarkHeld drops idle processes, and tells the modules of the others that they are in use.
func (t *Tracker) MarkHeld() {
	for pid, p := range t.processes {
		if !t.keepsIdle && t.latest > p.activeAt+idleLimit && !p.isWaiting() {
			t.Drop(pid, t.latest)
		} else {
			p.space.MarkHeld()
		}
	}
}

func (p *target) isWaiting() bool {
	for _, th := range p.threads {
		if th.absences.pending.sample.Value != 0 {
			return true
		}
	}
	return false
}

// ForgetRules empties the cache of rules, which keeps the tables that they came from in memory.
func (t *Tracker) ForgetRules() {
	for _, l := range t.crew.lanes {
		*l = lane{walkers: newWalkers(t.options.CPU)}
	}
}

// ForgetEndedRuntimes drops the cached rules that hold all that was read of a runtime which has ended.
func (t *Tracker) ForgetEndedRuntimes() {
	if t.hasEndedRuntimes {
		for _, l := range t.crew.lanes {
			l.forgetRuntimes()
			l.locations = nil
		}
		t.hasEndedRuntimes = false
	}
}

// ForgetPast frees old mappings, and threads and processes that have ended.
func (t *Tracker) ForgetPast() {
	if t.latest < t.forgotten+history {
		return
	}
	before := t.forgotten
	t.forgotten = t.latest
	for pid, p := range t.processes {
		p.space.Forget(before)
		for tid, th := range p.threads {
			th.absences.forget(before)
			if th.exitedAt != 0 && th.exitedAt < before {
				th.absences.dequeue()
				delete(p.threads, tid)
			}
		}
		if len(p.threads) == 0 {
			t.Drop(pid, before)
		}
	}
}
