package report

import (
	"fmt"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// windowed passes on only the samples between --from and --to, so that the others cost no walk.
type windowed struct {
	*tracker.Tracker
	host              *savedHost
	profile           *profile.Profile
	names             *objfile.Preparer
	window            Window
	span              span // is known from the first sample on, unless the window cannot be placed
	misplaced         error
	last              uint64
	started, inKernel bool
}

func (w *windowed) Sample(sample *capture.Sample) {
	at := sample.Snapshot.Time
	if !w.started {
		w.started = true
		first := w.wallTime(at)
		w.span, w.misplaced = w.window.place(at, first, first)
	}
	w.last = max(w.last, at)
	if max(at, w.span.first) >= w.span.from && at < w.span.to {
		w.inKernel = w.inKernel || len(sample.Kernel) > 0
		known := len(w.profile.Locations)
		w.Tracker.Sample(sample)
		for i := known; i < len(w.profile.Locations); i++ {
			w.names.Add(&w.profile.Locations[i].Location)
		}
		w.ForgetPast()
	}
}

// wallTime is zero unless perf has tied its clock to the time of day.
func (w *windowed) wallTime(at uint64) time.Time {
	rec := w.host.rec
	if rec.Start.IsZero() {
		return time.Time{}
	}
	return rec.Start.Add(time.Duration(at - rec.StartClock))
}

// describe says when the samples that were passed on were taken.
func (w *windowed) describe(p *profile.Profile) error {
	if w.misplaced != nil {
		return fmt.Errorf("%w; record with 'perf record -k mono'", w.misplaced)
	}
	if w.window.IsSet() && len(p.Samples) == 0 {
		return emptyWindow(w.wallTime(w.span.first), time.Duration(w.last-w.span.first))
	}
	p.Selected = w.window.IsSet()
	if len(p.Timeline) > 0 {
		p.Skipped = time.Duration(max(p.Ticks()[0].Time, w.span.first) - w.span.first)
	}
	if w.started {
		p.Start = w.wallTime(w.span.from)
		p.StartTime = w.span.from
		p.Duration = time.Duration(max(min(w.last, w.span.to), w.span.from) - w.span.from)
	}
	return nil
}

// Map keeps another file's build ID from a mapping, or the saved profile would get that file's names later.
func (w *windowed) Map(at uint64, thread capture.Thread, m capture.Mapping) {
	if w.host.replacements.hold(m, at) {
		m.BuildID = ""
	}
	w.Tracker.Map(at, thread, m)
}
