//go:build linux

package record

import (
	"fmt"
	"math"
	"time"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// An audit compares a timer's samples with the CPU time that the kernel has charged for the same while.
// What no sample saw leaves no other trace.
type audit struct {
	meter            meter
	first, latest    reading
	startedAt, dueAt time.Time // of the first reading, and the next
}

type reading struct {
	charged   procfs.CPUTime
	precision time.Duration
	sampled   time.Duration // lost samples too
}

// readMeter is called just before the rings are read. A process's account goes when it does, so readings
// are taken all along, often enough that the last one covers most of the recording.
func (a *audit) readMeter(force bool) (r reading, ok bool) {
	began := time.Now()
	if a.meter == nil || !force && began.Before(a.dueAt) {
		return reading{}, false
	}
	charged, precision, err := a.meter.read()
	if a.startedAt.IsZero() {
		a.startedAt = began
	}
	a.dueAt = began.Add(min(max(began.Sub(a.startedAt)/4, readInterval/2), 10*time.Second))
	return reading{charged: charged, precision: precision}, err == nil
}

// coverage says what a capture cannot see.
type coverage struct {
	period           time.Duration
	kernel           bool
	halts            bool // threads are found by looking
	shortThreads     bool
	shortThreadsCure string
	setUserID        bool // a process was given up for running such a program
	outsiders        bool // the target may hold processes of another PID namespace
}

// findings says how the readings differ, and starts afresh.
func (a *audit) findings(c coverage) []string {
	charged, sampled := a.latest.charged.Sub(a.first.charged), a.latest.sampled-a.first.sampled
	precision := a.first.precision + a.latest.precision
	a.first = a.latest
	return compare(charged, sampled, precision, c)
}

const unseenBursts = "threads ran in short bursts, and are also charged for waking up, which no timer sees; or the kernel held back the timer"

func compare(charged procfs.CPUTime, sampled, precision time.Duration, c coverage) (findings []string) {
	total := charged.Total()
	// A timer on a shared CPU counts by chance, and a scheduler's accounts lag by a tick or so.
	chance := time.Duration(3 * math.Sqrt(float64(max(total, sampled))*float64(c.period)))
	noise := max(total/20, chance+precision+procfs.Tick)
	missing := total - sampled
	if -missing > noise+total/5 {
		return []string{fmt.Sprintf("the samples stand for %s, but the kernel charged only %s of CPU time: processes ended that nothing in "+
			"the target waited for, which spoils no sample, or a hypervisor held the CPUs while the target ran", brief(sampled), brief(total))}
	}
	if missing <= noise {
		return nil
	}
	say := func(part time.Duration, why string) {
		findings = append(findings, fmt.Sprintf("%s of the CPU time (%s of %s) was not sampled: %s",
			terminal.Percent(int64(part), int64(total)), brief(part), brief(total), why))
	}
	var inKernel time.Duration
	if !c.kernel {
		inKernel = min(missing, charged.Kernel)
	}
	rest := missing - inKernel
	// The kernel's split between itself and the user is only an estimate, so a small part is no finding.
	if rest <= noise && inKernel >= rest {
		inKernel, rest = missing, 0
	} else if inKernel <= noise && rest > inKernel {
		inKernel, rest = 0, missing
	}
	if inKernel > 0 {
		say(inKernel, "it was spent in the kernel, which this user may not sample; run as root or with CAP_PERFMON")
	}
	switch {
	case rest == 0:
	case c.halts:
		say(rest, "ptrace misses threads and processes that end, or leave their parent, before it has caught them running; eBPF sees them, as root")
	case !c.shortThreads:
		say(rest, fmt.Sprintf("with perf events, the last part of each thread, up to %s, has no sample, which hides short threads and processes; %s",
			brief(c.period), c.shortThreadsCure))
	case c.setUserID:
		say(rest, "a set-user-ID program ran, which --cgroup would follow")
	case c.outsiders:
		say(rest, "processes outside our PID namespace ran, or "+unseenBursts)
	default:
		say(rest, unseenBursts)
	}
	return findings
}

func brief(d time.Duration) time.Duration {
	switch {
	case d >= time.Second:
		return d.Round(10 * time.Millisecond)
	case d >= time.Millisecond:
		return d.Round(time.Millisecond)
	default:
		return d.Round(time.Microsecond)
	}
}

// read takes in what has happened, and now and then compares it with the kernel's accounts.
func (r *Recorder) read(forceAudit bool) {
	taken, ok := r.audit.readMeter(forceAudit)
	r.source.Read(r.handler)
	if ok {
		r.noteReading(taken)
	}
}

func (r *Recorder) noteReading(taken reading) {
	taken.sampled = r.tracker.Running()
	if !r.options.Event.waits { // or else most of the lost samples are of waits
		taken.sampled += time.Duration(r.sampler.Lost()) * r.options.Event.timer
	}
	r.audit.latest = taken
}
