package tracker

import "time"

const (
	demandWindow = uint64(100 * time.Millisecond)
	helpersStay  = uint64(2 * time.Second) // since load comes in bursts
	// A helper is called for each eighth of a core that the walks take, so that it is there before samples are lost.
	helpersPerCore = 8
	// A walk counts as at least as long as those of code that is new, which may come at any time. One that took
	// very long has only loaded a file, or been preempted.
	shortestWalk, longestWalk = 20 * time.Microsecond, time.Millisecond
)

// demand measures how many helpers the runtimes' samples call for. Those of the busiest process do not count,
// since they cannot be shared out.
type demand struct {
	helpers  int
	neededAt uint64 // when all of them last were

	window        uint64 // when it began
	work, busiest time.Duration
}

// A share is one process's part of a window.
type share struct {
	window uint64
	work   time.Duration
}

// advance takes the time of a sample that has just come.
func (d *demand) advance(now uint64) {
	if now < d.window+demandWindow {
		return
	}
	cores := float64(d.work-d.busiest) / float64(now-d.window)
	if needed := int(cores * helpersPerCore); needed >= d.helpers || now >= d.neededAt+helpersStay {
		d.helpers = needed
		d.neededAt = now
	}
	*d = demand{helpers: d.helpers, neededAt: d.neededAt, window: now}
}

func (d *demand) count(of *share, walk time.Duration) {
	if of.window != d.window {
		*of = share{window: d.window}
	}
	work := min(max(walk, shortestWalk), longestWalk)
	of.work += work
	d.work += work
	d.busiest = max(d.busiest, of.work)
}
