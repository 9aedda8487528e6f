//go:build linux

package record

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

const sweepInterval = 5 * time.Second

// sweep frees what ended processes have left, so that a recording can last for months.
func (r *Recorder) sweep() {
	if time.Since(r.sweptAt) < sweepInterval {
		return
	}
	r.sweptAt = time.Now()
	r.tracker.MarkHeld()
	r.tracker.ForgetEndedRuntimes()
	r.modules.Sweep(r.sweptAt, func(closing func(*stack.Module) bool) { r.profile.SymbolizeSome(closing, r.modules.Named) })
	r.modules.FitBudget()
}

// Rotate returns the profile so far, with names, and begins another. Only the function that Run
// reports to may call it, and not for an event that counts waits.
func (r *Recorder) Rotate() *profile.Profile {
	r.read(true)
	done, now, lost := r.profile, time.Now(), r.sampler.Lost()
	done.Duration, done.Lost, r.lostEarlier = now.Sub(done.Start), lost-r.lostEarlier, lost
	r.addCaveats()
	r.profile = &profile.Profile{Title: done.Title, Event: done.Event, Unit: done.Unit, Period: done.Period, Start: now, StartTime: clock.Now()}
	r.tracker.SetBuilder(r.newBuilder())
	checkStartTime(done)
	done.RecoverTailCalls(tailcall.NewFinder().Between)
	done.Symbolize(r.modules.Named)
	return done
}

// coverNewCPUs extends the recording to CPUs that have come online.
func (r *Recorder) coverNewCPUs() {
	if r.session == nil {
		return
	}
	cpus := r.session.UnwatchedCPUs()
	if len(cpus) == 0 {
		return
	}
	r.newCPUs = true
	var tids []int
	if r.session.DescriptorsPerThread() > 0 {
		// Some may have started on those very CPUs.
		known := r.tracker.LivePIDs()
		descendants, _ := procfs.Descendants(known...) // without them, their time is said to be missing
		for _, pid := range slices.Concat(known, descendants) {
			threads, _ := procfs.Threads(pid) // it may have ended
			tids = append(tids, threads...)
		}
	}
	if err := r.session.Cover(tids); err != nil {
		r.caveat("CPUs %v came online, and cannot be sampled in full: %v", cpus, err)
	}
}
