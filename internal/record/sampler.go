//go:build linux

package record

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/halting"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/output/terminal"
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
		return sampler{}, cannotSample(errors.New("probes need the eBPF capture; leave out --capture perf"))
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

func (s *sampler) copyLimitKiB() int { return (s.copyLimit() + 1023) >> 10 }

// blindSpots returns nil if there is none to speak of.
func (s *sampler) blindSpots() error {
	if s.copier == nil {
		return nil
	}
	unseen := fmt.Sprintf("stacks over %d KiB, or callers on another stack (signal handlers, cgo)", s.copyLimitKiB())
	if !s.seesKernel {
		unseen = "kernel time, " + unseen
	}
	return fmt.Errorf("sampling with perf events, which cannot see %s; for those, %s", unseen, s.toGetBPF)
}

// coverage speaks of the time since its last call.
func (s *sampler) coverage(period time.Duration) coverage {
	if s.onlyHalts() {
		return coverage{period: period, kernel: true, halts: true}
	}
	c := coverage{period: period, kernel: s.seesKernel, shortThreads: s.wholeCPUs, shortThreadsCure: "raise -F, or " + s.toGetBPF}
	if !s.hasFamily() {
		c.outsiders = bpf.InPIDNamespace()
		return c
	}
	before := s.abandoned
	s.abandoned = s.program.Abandoned()
	c.setUserID = s.abandoned > before
	return c
}

// lossRemedy is empty unless the limit on locked memory has left little room for samples.
func (s *sampler) lossRemedy() string {
	if s.copier == nil {
		return ""
	}
	size, isCut := s.copier.RingSize()
	if !isCut || size >= 2<<20 {
		return ""
	}
	return fmt.Sprintf("the limit on locked memory left each CPU room for only %d samples, so some were lost; raise 'ulimit -l' or lower --stack-limit",
		size/s.copyLimit())
}

// memoryRemedy says what to do about the walks that ran out of copied stack.
func (s *sampler) memoryRemedy(cuts tracker.Cuts) string {
	var atLimit, elsewhere string
	switch limit := s.copyLimitKiB(); {
	case s.copier == nil || s.stackLimit == s.copyLimit():
		atLimit = fmt.Sprintf("at most %d KiB of a stack is copied; raise --stack-limit", limit)
	case s.copyLimit() < min(s.stackLimit&^7, perfevent.MaxStackCopy):
		atLimit = fmt.Sprintf("locked memory allowed copies of only %d KiB of a stack; raise 'ulimit -l'", limit)
	default:
		atLimit = "perf events copy at most 64 KiB of one stack; " + s.toGetBPF
	}
	if s.copier == nil {
		elsewhere = "the rest could not be read: it was swapped out, or lies on a stack that the thread has left"
	} else {
		elsewhere = "perf events stop at a page that is untouched or being replaced by exec, and at the end of a signal's or cgo's stack; " + s.toGetBPF
	}
	// A cause that is rare beside the other would only distract.
	switch {
	case cuts.AtLimit <= cuts.Elsewhere/20:
		return elsewhere
	case cuts.Elsewhere <= cuts.AtLimit/20:
		return atLimit
	}
	return fmt.Sprintf("in %s of them, %s; in the others, %s", terminal.Percent(int64(cuts.AtLimit), int64(cuts.AtLimit+cuts.Elsewhere)), atLimit, elsewhere)
}
