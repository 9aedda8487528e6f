// Package record joins the parts that make a profile: it starts or attaches to a target, walks each
// sample as it arrives, and names the frames at the end.
package record

import (
	"context"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// Options says how to record.
type Options struct {
	Hz         int
	Capture    Capture
	StackLimit int             // the most bytes to copy of one stack
	KeepTimes  bool            // gives the profile a timeline
	Modules    process.Options // its Warn also gets what the capture cannot see
}

// Progress is how far a recording has come.
type Progress struct {
	Elapsed                 time.Duration
	Samples, Complete, Lost uint64
}

// A Recorder makes one profile. Call Start or Attach, then Run.
type Recorder struct {
	sampler sampler
	session *perfevent.Session
	modules *process.Modules
	tracker *tracker.Tracker
	profile *profile.Profile
}

// Samples wait in the ring for this long, unless it fills or the target maps something.
const readInterval = 100 * time.Millisecond

// New prepares a recording. The caller must Close it.
func New(options Options) (*Recorder, error) {
	sampler, err := openSampler(options)
	if err != nil {
		return nil, err
	}
	period := time.Second / time.Duration(options.Hz)
	session, err := perfevent.Open(sampler.Sampler, period)
	if err != nil {
		return nil, cannotSample(err)
	}
	cpu := amd64.CPU{}
	r := &Recorder{
		sampler: sampler,
		session: session,
		modules: process.NewModules(cpu, options.Modules),
		profile: &profile.Profile{Event: "cpu", Unit: "nanoseconds", Period: int64(period)},
	}
	builder := profile.NewBuilder(r.profile)
	builder.KeepTimes = options.KeepTimes
	r.tracker = tracker.New(tracker.Options{
		Host: liveHost{r.modules}, CPU: cpu.Layout(), Builder: builder, Kernel: liveKernel(options.Modules.NoSymbols),
		Warn: r.modules.Warn, GoHints: sampler.goHints, Delay: readInterval,
	})
	return r, nil
}

// MemoryRemedy says what to do about stacks that this recording's capture cut.
func (r *Recorder) MemoryRemedy() string { return r.sampler.memoryRemedy }

// Run records until the context is done, and reports its progress several times a second.
func (r *Recorder) Run(ctx context.Context, report func(Progress)) {
	if r.sampler.blindSpots != nil {
		r.modules.Warn(r.sampler.blindSpots)
	}
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		r.session.Interrupt()
		close(interrupted)
	})
	for ctx.Err() == nil {
		r.session.Wait(r.tracker.MaxDelay())
		r.session.Read(r.tracker)
		r.tracker.ForgetPast()
		samples, complete := r.tracker.Counts()
		report(Progress{time.Since(r.profile.Start), samples, complete, r.sampler.Lost()})
	}
	<-interrupted
	r.profile.Duration = time.Since(r.profile.Start)
	r.session.Stop()
	r.session.Read(r.tracker)
	r.profile.Lost = r.sampler.Lost()
}

// Profile names the frames that Run recorded and returns the result.
func (r *Recorder) Profile() *profile.Profile {
	// Naming needs memory of its own, so the rings and the caches go first.
	r.stopCapture()
	r.profile.Symbolize(process.Release)
	return r.profile
}

func (r *Recorder) stopCapture() {
	if r.session != nil {
		_ = r.session.Close() // nothing can be done about a ring that will not unmap
		r.session, r.tracker = nil, nil
	}
}

// Close frees all that the recording holds. Its profile stays valid.
func (r *Recorder) Close() error {
	r.stopCapture()
	return r.modules.Close()
}
