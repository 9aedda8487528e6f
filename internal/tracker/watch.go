package tracker

import (
	"time"

	"github.com/truestack-dev/truestack/internal/process"
)

// A watch keeps the processes whose runtimes are read after the sample. On a whole machine they are few.
type watch struct {
	followed map[*target]bool
	pace     process.Pace
	// What the runtimes last saw holds until dueAt, unless a sample or a mapping comes first.
	dueAt   time.Time
	samples uint64
}

// follow is called when a process may have got a runtime.
func (w *watch) follow(p *target) {
	if p.space.IsFollowed() {
		w.followed[p] = true
		w.dueAt = time.Time{}
	}
}

// WatchRuntimes is called between batches of samples. It returns how soon the next is to be read.
func (t *Tracker) WatchRuntimes() process.Pace {
	w, now := &t.watch, time.Now()
	if w.samples == t.handled && now.Before(w.dueAt) {
		return process.Pace{AfterSample: w.pace.AfterSample, WithoutSample: w.dueAt.Sub(now)}
	}
	w.pace = process.Pace{AfterSample: t.options.Delay, WithoutSample: t.options.Delay}
	for p := range w.followed {
		w.pace = p.space.Watch(w.pace)
	}
	w.samples = t.handled
	w.dueAt = now.Add(w.pace.WithoutSample)
	return w.pace
}

// Handled returns how many samples of any kind the tracker has been given.
func (t *Tracker) Handled() uint64 { return t.handled }
