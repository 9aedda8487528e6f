//go:build linux

package halting

import (
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// One halt says little of a long time. What a thread is owed beyond both of these is counted as lost.
const (
	maxWeight  = 100 * time.Millisecond
	maxPeriods = 16
)

// An account says how much of a thread's CPU time the samples stand for.
type account struct {
	settled time.Duration
	inCalls time.Duration // the part of that which went to system calls
	system  time.Duration // the thread's time in the kernel, when it was last read
}

func wholePeriods(span, period time.Duration) int { return int((span + period/2) / period) }

func (th *thread) periodsOwed(period time.Duration) int {
	return wholePeriods(th.seen.Ran-th.account.settled, period)
}

// settleUpTo leaves the thread's time so far to no sample.
func (th *thread) settleUpTo(ran time.Duration) {
	system, _ := th.process.folder.SystemTime(th.tid) // it may have ended
	th.account = account{settled: ran, inCalls: system, system: system}
}

// settle makes a sample stand for the CPU time that its thread is owed.
func (s *Sampler) settle(th *thread, found *halted) {
	period := s.options.Period
	most := max(maxPeriods, int(maxWeight/period))
	owed := th.periodsOwed(period)
	lost := max(0, owed-most)
	weight := owed - lost
	if found.isAtCall {
		// On a busy machine a thread waits for a CPU in the call that it slept or gave way in, so halts
		// find it there far too often. The rest stays owed, for a halt that finds it elsewhere.
		if found.wasOffCPU {
			weight = th.fitInSystemTime(weight, most, period)
		}
		th.account.inCalls += time.Duration(weight) * period
	}
	th.account.settled += time.Duration(lost+weight) * period
	s.lost.Add(uint64(lost))
	if weight > 0 {
		found.sample.Value = int64(period)
		s.addSample(&found.sample, weight)
	}
}

// fitInSystemTime returns how many of the periods fit in the kernel time that no sample stands for yet.
func (th *thread) fitInSystemTime(periods, most int, period time.Duration) int {
	a := &th.account
	room := func() int { return max(0, wholePeriods(a.system+procfs.Tick-a.inCalls, period)) }
	if room() >= periods {
		return periods
	}
	if system, err := th.process.folder.SystemTime(th.tid); err == nil {
		a.system = system
		// A difference from long ago says nothing of now. Page faults make one, and so do errors of the estimate.
		a.inCalls = min(max(a.inCalls, system-time.Duration(most)*period), system+procfs.Tick)
	}
	return min(periods, room())
}
