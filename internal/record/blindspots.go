//go:build linux

package record

import (
	"fmt"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/tracker"
)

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
