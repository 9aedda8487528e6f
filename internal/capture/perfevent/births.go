//go:build linux

package perfevent

import (
	"time"

	"golang.org/x/sys/unix"
)

// Births tells of the processes that some threads and their descendants start, and samples nothing.
type Births struct{ *Session }

// OpenBirths returns a session that follows nothing yet.
func OpenBirths() (Births, error) {
	s, err := Open(noSampler{})
	if err != nil {
		return Births{}, err
	}
	s.perThread[0].attr.Bits &^= unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec
	return Births{s}, nil
}

// Watch reports each new process, with the time of its start, until Interrupt is called.
func (b Births) Watch(born func(pid int, at uint64)) {
	for !b.waiter.interrupted.Load() {
		b.Wait(time.Second)
		b.changes.read()
		for _, c := range b.changes.pending {
			if parent, child := c.record().Relatives(); c.kind == unix.PERF_RECORD_FORK && child.PID != parent.PID {
				born(child.PID, c.time)
			}
		}
		b.changes.pending = b.changes.pending[:0]
	}
}

// noSampler has only the methods that a session with no counters calls, unless it is read.
type noSampler struct{ Sampler }

func (noSampler) Descriptors() []int { return nil }
func (noSampler) IsDue() bool        { return false }
func (noSampler) Close() error       { return nil }
