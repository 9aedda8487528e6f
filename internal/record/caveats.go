//go:build linux

package record

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// caveat saves a warning with the profile.
func (r *Recorder) caveat(format string, args ...any) {
	r.profile.Warn(fmt.Sprintf(format, args...))
}

// warn passes a problem on at once, unless it puts the profile's names in doubt.
func (r *Recorder) warn(err error) {
	if doubt, ok := errors.AsType[vm.Doubt](err); ok {
		r.profile.Warn(string(doubt))
	} else if r.options.Modules.Warn != nil {
		r.options.Modules.Warn(err)
	}
}

// addCaveats tells a profile that is ending what its samples miss.
func (r *Recorder) addCaveats() {
	if samples, seen := r.tracker.Gaps(); seen {
		cause := "the kernel dropped records of mappings and threads, which came faster than they were read"
		if r.newCPUs {
			cause = "what ran on a CPU that had just come online went unseen"
		}
		r.caveat("%s; frames have no names in the %s from then, since any program may have been running", cause, terminal.Count(int64(samples), "sample"))
	}
	r.newCPUs = false
	if r.sampler.halter != nil {
		if count, first := r.sampler.halter.Refusals(); count > 0 {
			r.caveat("%d of the target's processes could not be halted for samples, such as %v", count, first)
		}
	}
	if r.session != nil && r.session.MissedSwitches() {
		r.caveat("the kernel dropped records of threads that left or got a CPU, so some waits are missing or too long")
	}
	r.noteSlowPlans()
	findings := r.audit.findings(r.sampler.coverage(r.options.Event.timer))
	if !r.options.Event.waits || r.profile.Lost == 0 {
		r.profile.Warnings = append(r.profile.Warnings, findings...)
	}
	if remedy := r.sampler.lossRemedy(); remedy != "" && r.profile.Lost > 0 {
		r.caveat("%s", remedy)
	}
}

func (r *Recorder) noteSlowPlans() {
	s := &r.sampler
	if s.program == nil {
		return
	}
	earlier := s.slowPlans
	s.slowPlans = s.program.SlowPlans()
	if stopped := s.slowPlans.Stopped - earlier.Stopped; stopped > 0 {
		r.caveat("copying a runtime's frames was stopped after %v in %s, to let the program run on, so their stacks may be cut",
			bpf.MaxPlanTime, terminal.Count(int64(stopped), "sample"))
	}
	if passed := s.slowPlans.PassedOver - earlier.PassedOver; passed > 0 {
		r.caveat("skipped %s after very deep stacks, to let the program run on, so the code that ran then weighs too little; lower -F",
			terminal.Count(int64(passed), "sample"))
	}
}
