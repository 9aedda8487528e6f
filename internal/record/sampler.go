//go:build linux

package record

import (
	"errors"
	"fmt"
	"os"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/halting"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// Capture names a way to copy a thread's state.
type Capture string

// The captures.
const (
	CaptureAuto   Capture = "auto" // eBPF if the kernel lets us, else perf events, and ptrace where they will not do
	CaptureBPF    Capture = "bpf"
	CapturePerf   Capture = "perf"
	CapturePtrace Capture = "ptrace"
)

// The limits on Options.StackLimit.
const (
	DefaultStackLimit = bpf.DefaultStackLimit
	MaxStackLimit     = bpf.MaxStackLimit
)

type sampler struct {
	perfevent.Sampler // nil if there is only the halter
	// One of the three is set, or else the halter takes over some of the copier's processes.
	program *bpf.Sampler
	copier  *perfevent.StackCopier
	halter  *halting.Sampler

	probes *bpf.Sampler // nil unless the event is a probe

	stackLimit int
	seesKernel bool
	wholeCPUs  bool          // counters run on from one thread to the next
	toGetBPF   string        // what the user can do
	abandoned  uint64        // as the program last counted them
	slowPlans  bpf.SlowPlans // the same
}

var errProbesNeedBPF = errors.New("probes need the eBPF capture; leave out --capture perf")

func cannotSample(err error) error { return fmt.Errorf("cannot sample: %w", err) }

func openSampler(options Options, probe *bpf.Probe, cgroup *os.File, warn func(error)) (sampler, error) {
	if options.Capture == CapturePtrace {
		return openHalter(options)
	}
	if err := perfevent.CheckAccess(); err != nil {
		if options.MayHalt && options.CheckHalting() == nil {
			err = fmt.Errorf("%w; or use --capture ptrace", err)
		}
		return sampler{}, cannotSample(err)
	}
	if probe != nil && options.Capture == CapturePerf {
		return sampler{}, cannotSample(errProbesNeedBPF)
	}
	if options.Event.wakers && options.Capture == CapturePerf {
		return sampler{}, cannotSample(errors.New("--wakers needs the eBPF capture; leave out --capture perf"))
	}
	heap, err := options.heapOptions()
	if err != nil {
		return sampler{}, fmt.Errorf("cannot record the heap: %w", err)
	}
	s := sampler{stackLimit: options.StackLimit, seesKernel: perfevent.SeesKernel(), wholeCPUs: !options.Target.isFamily(), toGetBPF: "use --capture bpf"}
	if options.Capture != CapturePerf {
		event := &options.Event
		program, err := bpf.Load(bpf.Options{
			StackLimit: options.StackLimit, Flood: event.floods, Probe: probe, Every: event.softwareEvery(),
			Family: options.Target.isFamily(), LastStacks: event.timer > 0,
			Waits: event.waits, Wakers: event.wakers, Cgroup: cgroup, Heap: heap,
			Plan: process.ProbePlan(cpus.Native()), LongPlan: event.longPlan(), Warn: warn,
		})
		switch {
		case err == nil:
			s.Sampler, s.program, s.wholeCPUs = program, program, true
			if probe != nil {
				s.probes = program
			}
			return s, nil
		case probe != nil || event.wakers || event.heap:
			return sampler{}, cannotSample(err)
		case options.Capture == CaptureBPF:
			return sampler{}, cannotSample(fmt.Errorf("%w; or use --capture perf", err))
		case errors.Is(err, bpf.ErrNotPermitted):
			s.toGetBPF = "run as root, or with CAP_BPF and CAP_PERFMON"
		case errors.Is(err, bpf.ErrNoDescriptors):
			s.toGetBPF = "raise 'ulimit -Hn'"
		default:
			s.toGetBPF = fmt.Sprintf("use another kernel (%v)", err)
		}
	}
	s.copier = perfevent.NewStackCopier(options.StackLimit, s.seesKernel)
	s.Sampler = s.copier
	if options.Capture == CaptureAuto && options.MayHalt && options.CheckHalting() == nil && halting.CheckAccess() == nil {
		s.halter = halting.New(haltingOptions(options))
		s.Sampler = &handover{StackCopier: s.copier, halter: s.halter, toGetBPF: s.toGetBPF, warn: warn}
	}
	return s, nil
}

// Lost returns how many samples were due and are missing.
func (s *sampler) Lost() (lost uint64) {
	if s.Sampler != nil {
		lost = s.Sampler.Lost()
	}
	if s.halter != nil {
		lost += s.halter.Lost()
	}
	return lost
}

func (s *sampler) onlyHalts() bool { return s.Sampler == nil }

func (s *sampler) hasFamily() bool { return s.program != nil && s.program.HasFamily() }

// planRunner returns nil if the sampler runs no plans.
func (s *sampler) planRunner() tracker.PlanRunner {
	if s.onlyHalts() {
		return s.halter
	}
	runner, _ := s.Sampler.(tracker.PlanRunner)
	return runner
}

// copyLimit returns the most that is copied of one stack.
func (s *sampler) copyLimit() int {
	if s.copier != nil {
		return s.copier.StackSize()
	}
	return s.stackLimit
}
