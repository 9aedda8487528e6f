//go:build linux

package perfevent

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// A Sampler copies a thread's state when a counter's event fires.
type Sampler interface {
	// Configure adjusts a counter's event before it is opened, and Attach gets it afterwards.
	Configure(attr *unix.PerfEventAttr)
	Attach(fd, cpu int) error
	// Descriptors become readable when samples should be read soon, and IsDue then holds.
	Descriptors() []int
	IsDue() bool
	// Mark notes which samples have arrived, and Drain hands over those, oldest first.
	Mark()
	Drain(handle func(*capture.Sample))
	// Lost returns how many samples found no room.
	Lost() uint64
	Close() error
}

// A Session samples some threads and all that they start.
type Session struct {
	sampler     Sampler
	counters    []Counter
	changeRings rings
	// switchRings is nil unless a counter samples threads as they leave a CPU.
	switchRings rings
	cpus        []int
	changes     changeQueue
	events      []int
	waiter      *waiter
	closed      chan struct{}
}

// Open returns a session that follows nothing yet. It owns the sampler, even if it fails. With no
// counters, the sampler must have a source of samples of its own.
func Open(sampler Sampler, counters ...Counter) (*Session, error) {
	s := &Session{sampler: sampler, counters: counters, closed: make(chan struct{})}
	if err := s.open(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) open() (err error) {
	for _, counter := range s.counters {
		if err := counter.Check(); err != nil {
			return err
		}
	}
	if s.cpus, err = onlineCPUs(); err != nil {
		return err
	}
	// A file must be opened while its process lives, so every change wakes us at once.
	if s.changeRings, err = openRings(s.cpus, 256<<10, func(int) int { return 1 }); err != nil {
		return err
	}
	if slices.ContainsFunc(s.counters, Counter.isSwitches) {
		if s.switchRings, err = openRings(s.cpus, 2<<20, func(size int) int { return size / 8 }); err != nil {
			return err
		}
	}
	s.changes.rings = slices.Concat(slices.Collect(maps.Values(s.changeRings)), slices.Collect(maps.Values(s.switchRings)))
	s.waiter, err = newWaiter(slices.Concat(s.changeRings.descriptors(), s.switchRings.descriptors(), s.sampler.Descriptors()))
	return err
}

// Wait returns when there is something to read soon, after the timeout, or once Interrupt was called.
func (s *Session) Wait(timeout time.Duration) {
	if len(s.changes.pending) == 0 {
		s.waiter.wait(timeout, func() bool { return s.changeRings.isDue() || s.switchRings.isDue() || s.sampler.IsDue() })
	}
}

// Interrupt makes every Wait return at once. Any goroutine may call it until Close.
func (s *Session) Interrupt() { s.waiter.interrupt() }

// Read hands over what has happened since the last call.
func (s *Session) Read(handler capture.Handler) {
	// Whatever a marked sample depends on happened before it, so it is in the rings by now.
	s.sampler.Mark()
	horizon := s.changes.fill()
	s.sampler.Drain(func(sample *capture.Sample) {
		s.changes.deliver(min(sample.Snapshot.Time, horizon), handler)
		if sample.Value == 0 && len(s.counters) == 1 {
			sample.Value = int64(s.counters[0].Period)
		}
		// Beside a timer, whose period is thousands of nanoseconds, every switch is sampled.
		sample.Leaving = s.switchRings != nil && (len(s.counters) == 1 || sample.Value == 1)
		handler.Sample(sample)
	})
	s.changes.deliver(horizon, handler)
}

// Stop ends the sampling. One more Read gives what is left.
func (s *Session) Stop() {
	for _, fd := range s.events {
		_ = unix.Close(fd)
	}
	s.events = nil
}

// Close frees the session and its sampler.
func (s *Session) Close() error {
	s.Stop()
	close(s.closed)
	s.changeRings.close()
	s.switchRings.close()
	if s.waiter != nil {
		_ = s.waiter.file.Close()
	}
	return s.sampler.Close()
}
