//go:build linux

package record

import (
	"time"

	"github.com/truestack-dev/truestack/internal/process"
)

// nextRead returns how long the source may be left unread. Where samples are few, as the agent's are, most
// reads at a runtime's pace would find none. Then each sample wakes the reader instead.
func (r *Recorder) nextRead(pace process.Pace) time.Duration {
	if program := r.sampler.program; program != nil {
		isSparse := r.arrivals.areRarer(pace.AfterSample, r.tracker.Handled(), time.Now())
		wakesAtOnce := isSparse && pace.AfterSample < pace.WithoutSample
		program.WakeAtOnce(wakesAtOnce)
		if wakesAtOnce {
			return pace.WithoutSample
		}
	}
	return min(pace.AfterSample, pace.WithoutSample)
}

// arrivals counts the samples of the last one to two windows.
type arrivals struct{ earlier, later countAt }

type countAt struct {
	samples uint64
	time    time.Time
}

const arrivalWindow = 250 * time.Millisecond

// areRarer reports whether samples have come less often than an interval. It takes their number so far.
func (a *arrivals) areRarer(interval time.Duration, samples uint64, now time.Time) bool {
	if now.Sub(a.later.time) >= arrivalWindow {
		a.earlier = a.later
		a.later = countAt{samples, now}
	}
	if a.earlier.time.IsZero() { // it is too soon to tell
		return false
	}
	return time.Duration(samples-a.earlier.samples)*interval < now.Sub(a.earlier.time)
}
