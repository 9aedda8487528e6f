//go:build linux

package record

import (
	"errors"
	"fmt"
	"math"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/halting"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/process"
)

// CheckHalting says why the target or the event does not go with [CapturePtrace].
func (o *Options) CheckHalting() error {
	if !o.Target.isFamily() {
		return errors.New("--capture ptrace halts only a command or -p PID; for --cgroup and -a use bpf or perf")
	}
	if o.Event.timer == 0 || o.Event.waits {
		return fmt.Errorf("--capture ptrace samples only CPU time; for -e %s leave it out", o.Event.name)
	}
	return nil
}

func haltingOptions(options Options) halting.Options {
	return halting.Options{
		Period: options.Event.timer, StackLimit: options.StackLimit, Plan: process.ProbePlan(cpus.Native()),
		Alone: options.Capture == CapturePtrace,
	}
}

func openHalter(options Options) (sampler, error) {
	if err := halting.CheckAccess(); err != nil {
		return sampler{}, cannotSample(err)
	}
	return sampler{halter: halting.New(haltingOptions(options)), stackLimit: options.StackLimit}, nil
}

// A handover samples with perf events, but halts each process that is given a plan, since they can run none.
// The events go on telling what it maps and starts.
type handover struct {
	*perfevent.StackCopier
	halter   *halting.Sampler
	toGetBPF string
	warn     func(error)
	hasBegun bool
}

// SetPlan implements tracker.PlanRunner.
func (h *handover) SetPlan(pid int, steps plan.Plan, tag uint32) {
	h.halter.SetPlan(pid, steps, tag)
	if len(steps) == 0 {
		h.halter.Leave(pid)
		return
	}
	if h.halter.FollowRunning(pid) != nil || h.hasBegun {
		return
	}
	h.hasBegun = true
	h.halter.Start()
	h.warn(fmt.Errorf("process %d runs an interpreter, which perf events cannot read, so interpreters are sampled as with --capture ptrace, "+
		"which halts a thread for a moment; to avoid that, %s, or give up their frames with --capture perf", pid, h.toGetBPF))
}

// Mark implements perfevent.Sampler.
func (h *handover) Mark() {
	h.StackCopier.Mark()
	h.halter.Mark()
}

// Drain implements perfevent.Sampler.
func (h *handover) Drain(handle func(*capture.Sample)) {
	h.StackCopier.Drain(func(sample *capture.Sample) {
		h.halter.Drain(sample.Snapshot.Time, handle)
		if !h.halter.Covers(sample.PID, sample.Snapshot.Time) {
			handle(sample)
		}
	})
	h.halter.Drain(math.MaxUint64, handle)
}

// Close implements perfevent.Sampler.
func (h *handover) Close() error { return errors.Join(h.halter.Close(), h.StackCopier.Close()) }
