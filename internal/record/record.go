//go:build linux

// Package record joins the parts that make a profile: it starts or attaches to a target, walks each
// sample as it arrives, and names the frames at the end.
package record

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/internal/tracker"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Options says how to record.
type Options struct {
	Target  Target
	Event   Event
	Capture Capture
	// MayHalt lets CaptureAuto halt the threads of a process that cannot be read otherwise.
	MayHalt    bool
	StackLimit int // the most bytes to copy of one stack
	Timing     profile.Timing
	// CommandLines tells each thread that of its process. They may hold secrets.
	CommandLines bool
	Origins      bool            // tells each thread its service and container
	Modules      objfile.Options // its Warn also gets what the capture cannot see
	// ReportEvery, if not 0, is the longest time that Run may wait between two reports.
	ReportEvery time.Duration
	// NoJVMOptions leaves a command's environment as it is.
	NoJVMOptions bool
}

// Progress is how far a recording has come.
type Progress struct {
	Elapsed                 time.Duration
	Samples, Complete, Lost uint64
	Processes, Modules      int           // being followed, and open
	Shared                  uint64        // samples that came while several cores were walking
	Waited                  time.Duration // for samples
}

// A Recorder makes one profile. Call Start, then Run.
type Recorder struct {
	options Options
	cpu     *unwind.CPU
	cgroup  *os.File // nil unless the target is one
	handler capture.Handler
	sampler sampler
	source  source
	session *perfevent.Session // the source, or nil if that is the halter
	modules *objfile.Modules
	tracker *tracker.Tracker
	heap    *heapHandler // nil unless that is the event
	profile *profile.Profile

	arrivals    arrivals
	audit       audit
	newCPUs     bool // some have come online during this profile
	cuts        tracker.Cuts
	sweptAt     time.Time
	lostEarlier uint64 // in the profiles that Rotate has returned
}

// A source tells a handler what the target has done.
type source interface {
	// FollowChild calls start, which must start a process.
	FollowChild(start func() error) error
	// Wait returns when there is something to read soon, after the timeout, or once Interrupt was called.
	Wait(timeout time.Duration)
	Interrupt()
	Read(handler capture.Handler)
	// Stop ends the sampling. One more Read gives what is left.
	Stop()
	Close() error
}

// Samples wait in the ring for this long, unless it fills or the target maps something. Each batch
// starts with cold CPU caches, so fewer batches cost less.
const readInterval = 250 * time.Millisecond

// One core reads the rings while the others wait, so more would gain little.
const mostWalkers = 8

// New prepares a recording. The caller must Close it.
func New(options Options) (*Recorder, error) {
	cpu, event := cpus.Native(), &options.Event
	r := &Recorder{
		options: options,
		cpu:     cpu.Layout(),
		sweptAt: time.Now(),
		profile: &profile.Profile{Event: event.name, Unit: event.unit, Period: event.period, Every: int64(event.every)},
	}
	options.Modules.Freed = func() { r.tracker.ForgetRules() }
	options.Modules.Warn = r.warn
	options.Modules.Launched = len(options.Target.Command) > 0 && !options.NoJVMOptions
	r.modules = objfile.NewModules(cpu, options.Modules)
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	tracking := tracker.Options{
		Host: liveHost{r.modules, r.session}, CPU: r.cpu, Builder: r.newBuilder(), Kernel: liveKernel(options.Modules.NoSymbols),
		StackLimit: r.sampler.copyLimit(), Plans: r.sampler.planRunner(), EssentialPlansOnly: r.sampler.copier != nil,
		Delay: min(readInterval, cmp.Or(options.ReportEvery, readInterval)), CountsPreemption: event.countsPreemption,
		Waits: event.waits, Wakers: event.wakers,
	}
	tracking.Launch = launchReader{r.session, options.CommandLines}.read
	tracking.CommandLines = options.CommandLines
	if options.Origins {
		tracking.Origin = readOrigin
	}
	r.tracker = tracker.New(tracking)
	r.handler = r.tracker
	if r.sampler.program != nil {
		r.tracker.AllowHelpers(min(runtime.GOMAXPROCS(0), mostWalkers) - 1)
		r.sampler.program.SetKeeper(r.tracker)
	}
	if r.sampler.probes != nil && !r.sampler.probes.FollowsForks() {
		r.handler = childProber{r.tracker, r.sampler.probes, r.modules.Warn}
	}
	if event.heap {
		r.heap = &heapHandler{r.tracker, newHeapProber(r.sampler.program), len(options.Target.Command) > 0, map[int]uint64{}}
		r.handler = r.heap
	}
	return r, nil
}

func (r *Recorder) newBuilder() *profile.Builder {
	builder := profile.NewBuilder(r.profile)
	builder.Timing = r.options.Timing
	return builder
}

func (r *Recorder) open() (err error) {
	// Of a command, the kernel's records tell enough for native code.
	if err := procfs.CheckNamespace(); err != nil && len(r.options.Target.Command) == 0 {
		return cannotSample(err)
	} else if err != nil {
		r.caveat("interpreted and generated code has no names, since %v", err)
	}
	r.cgroup, err = r.options.Target.openCgroup()
	if err != nil {
		return err
	}
	probe, err := r.findProbe()
	if err != nil {
		return err
	}
	r.sampler, err = openSampler(r.options, probe, r.cgroup, r.modules.Warn)
	if err != nil {
		return err
	}
	if r.sampler.onlyHalts() {
		r.source = r.sampler.halter
		return nil
	}
	if r.sampler.wholeCPUs {
		r.options.Event.offBeat()
		r.profile.Period = r.options.Event.period
	}
	r.session, err = perfevent.Open(r.sampler.Sampler, r.options.Event.counters...)
	if err != nil {
		return cannotSample(err)
	}
	r.source = r.session
	return nil
}

// MemoryRemedy says what to do about stacks that this recording's capture cut.
func (r *Recorder) MemoryRemedy() string { return r.sampler.memoryRemedy(r.cuts) }

// Run records until the context is done, and reports its progress several times a second.
func (r *Recorder) Run(ctx context.Context, report func(Progress)) {
	if err := r.sampler.blindSpots(); err != nil {
		r.modules.Warn(err)
	}
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		r.source.Interrupt()
		close(interrupted)
	})
	var waited time.Duration
	for ctx.Err() == nil {
		delay := r.nextRead(r.tracker.WatchRuntimes())
		if r.options.Event.waits {
			delay = r.tracker.PollTasks(delay, r.warn)
		}
		idleSince := time.Now()
		r.source.Wait(delay)
		waited += time.Since(idleSince)
		r.read(false)
		r.coverNewCPUs()
		r.tracker.ForgetPast()
		r.sweep()
		samples, complete := r.tracker.Counts()
		report(Progress{
			Elapsed: time.Since(r.profile.Start), Samples: samples, Complete: complete, Lost: r.sampler.Lost(),
			Processes: r.tracker.Processes(), Modules: r.modules.Count(), Shared: r.tracker.Shared(), Waited: waited,
		})
	}
	<-interrupted
	r.profile.Duration = time.Since(r.profile.Start)
	end := clock.Now()
	last, ok := r.audit.readMeter(true)
	if r.heap != nil {
		r.heap.prober.stop()
	}
	r.source.Stop()
	if r.sampler.halter != nil {
		r.sampler.halter.Stop()
	}
	if r.sampler.probes != nil {
		r.sampler.probes.StopProbes()
	}
	r.source.Read(r.handler)
	if ok {
		r.noteReading(last)
	}
	r.profile.Lost = r.sampler.Lost() - r.lostEarlier + r.tracker.EndWaits(end)
	if r.heap != nil {
		r.endHeap()
	}
	r.cuts = r.tracker.Cuts()
	r.addCaveats()
}

// Profile names the frames that Run recorded and returns the result.
func (r *Recorder) Profile() *profile.Profile {
	// Naming needs memory of its own, so the rings and the caches go first.
	r.stopCapture()
	checkStartTime(r.profile)
	r.profile.RecoverTailCalls(tailcall.NewFinder().Between)
	r.profile.Symbolize(objfile.Release)
	if r.options.Event.waits && wait.Explain(r.profile, &kallsyms.Live{}) {
		r.caveat("the kernel hides its names from this user, so many waits have the cause \"other\"; run as root or with CAP_SYSLOG")
	}
	return r.profile
}

func (r *Recorder) stopCapture() {
	if r.heap != nil {
		r.heap.prober.stop()
		r.heap.Tracker = nil
	}
	if r.source != nil {
		_ = r.source.Close() // nothing can be done about a ring that will not unmap
		r.source, r.session, r.tracker, r.handler = nil, nil, nil, nil
	}
}

// Close frees all that the recording holds. Its profile stays valid.
func (r *Recorder) Close() error {
	r.stopCapture()
	if r.heap != nil {
		r.heap.prober.removing.Wait()
	}
	if r.cgroup != nil {
		_ = r.cgroup.Close() // it is a folder
	}
	return r.modules.Close()
}
