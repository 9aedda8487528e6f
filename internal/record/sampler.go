//go:build linux

package record

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// Capture names a way to copy a thread's state.
type Capture string

// The captures.
const (
	CaptureAuto Capture = "auto" // eBPF if the kernel lets us, else perf events
	CaptureBPF  Capture = "bpf"
	CapturePerf Capture = "perf"
)

// The limits on Options.StackLimit.
const (
	DefaultStackLimit = bpf.DefaultStackLimit
	MaxStackLimit     = bpf.MaxStackLimit
)

type sampler struct {
	perfevent.Sampler
	goHints      tracker.GoHints // nil if it takes none
	probes       *bpf.Sampler    // nil unless the event is a probe
	blindSpots   error           // nil if it has none
	memoryRemedy string
}

func cannotSample(err error) error { return fmt.Errorf("cannot sample: %w", err) }

func openSampler(options Options, probe *bpf.Probe) (sampler, error) {
	if probe != nil && options.Capture == CapturePerf {
		return sampler{}, cannotSample(errors.New("probes need the eBPF capture; leave out --capture perf"))
	}
	remedy := "use --capture bpf"
	if options.Capture != CapturePerf {
		program, err := bpf.Load(bpf.Options{StackLimit: options.StackLimit, Flood: options.Event.floods, Probe: probe})
		switch {
		case err == nil:
			remedy = fmt.Sprintf("at most %d KiB of a stack is copied; if yours are deeper, raise --stack-limit", options.StackLimit>>10)
			s := sampler{Sampler: program, goHints: program, memoryRemedy: remedy}
			if probe != nil {
				s.probes = program
			}
			return s, nil
		case probe != nil:
			return sampler{}, cannotSample(err)
		case options.Capture == CaptureBPF:
			return sampler{}, cannotSample(fmt.Errorf("%w; or use --capture perf", err))
		case errors.Is(err, bpf.ErrNotPermitted):
			remedy = "run as root, or with CAP_BPF and CAP_PERFMON"
		default:
			remedy = fmt.Sprintf("use another kernel (%v)", err)
		}
	}
	seesKernel := perfevent.SeesKernel()
	copier, err := perfevent.NewStackCopier(options.StackLimit, seesKernel)
	if err != nil {
		return sampler{}, cannotSample(err)
	}
	unseen := "stacks over 64 KiB, or callers on another stack (signal handlers, cgo)"
	if !seesKernel {
		unseen = "kernel time, " + unseen
	}
	return sampler{
		Sampler:      copier,
		blindSpots:   fmt.Errorf("sampling with perf events, which cannot see %s; for those, %s", unseen, remedy),
		memoryRemedy: "perf events copy at most 64 KiB of one stack; " + remedy,
	}, nil
}
