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

// A ringOwner is a [StackCopier], or embeds one. The session maps its rings.
type ringOwner interface{ ownRings() *ringSet }

// A Session samples some threads and all that they start.
type Session struct {
	sampler  Sampler
	counters []Counter
	rings    []*ringSet
	changes  changeQueue
	cpus     *cpuList
	waiter   *waiter
	closed   chan struct{}

	// Each source is opened for every thread that is followed, or else once for each whole CPU.
	perThread, perCPU []source
	wholeCPUs         scope
	events            []event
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
	if owner, ok := s.sampler.(ringOwner); ok {
		s.rings = append(s.rings, owner.ownRings())
	}
	// A file must be opened while its process lives, so every change wakes us at once.
	s.changes = changeQueue{mappings: newRingSet(256<<10, wakeAtOnce), drops: map[*ring]uint64{}}
	s.rings = append(s.rings, s.changes.mappings)
	if slices.ContainsFunc(s.counters, Counter.isSwitches) {
		s.changes.switches = newRingSet(2<<20, wakeAtAnEighth)
		s.rings = append(s.rings, s.changes.switches)
	}
	s.waiter, err = newWaiter()
	if err != nil {
		return err
	}
	for _, fd := range s.sampler.Descriptors() {
		if err := s.waiter.add(fd); err != nil {
			return err
		}
	}
	s.cpus, err = openCPUList()
	if err != nil {
		return err
	}
	if err := s.addRings(s.cpus.online); err != nil {
		return err
	}
	s.perThread = s.sources()
	return nil
}

func (s *Session) addRings(cpus []int) error {
	if err := mapRings(s.rings, cpus); err != nil {
		return err
	}
	for _, set := range s.rings {
		for _, cpu := range cpus {
			if err := s.waiter.add(set.byCPU[cpu].fd); err != nil {
				return err
			}
		}
	}
	return nil
}

// ringCPUs lists the CPUs that have rings, which they keep while they are offline.
func (s *Session) ringCPUs() []int { return slices.Sorted(maps.Keys(s.changes.mappings.byCPU)) }

// Wait returns when there is something to read soon, after the timeout, or once Interrupt was called.
func (s *Session) Wait(timeout time.Duration) {
	if len(s.changes.pending) == 0 {
		s.waiter.wait(timeout, func() bool { return slices.ContainsFunc(s.rings, (*ringSet).isDue) || s.sampler.IsDue() })
	}
}

// Interrupt makes every Wait return at once. Any goroutine may call it until Close.
func (s *Session) Interrupt() { s.waiter.interrupt() }

// Read hands over what has happened since the last call.
func (s *Session) Read(handler capture.Handler) {
	// The rings are read one after the other, so a first pass can see an effect and miss its cause. The
	// second sees all that came before the first, and before any marked sample. No change is handed over
	// that is later than both, since samples that were not marked may come before it.
	s.changes.read()
	horizon := s.changes.latest()
	s.sampler.Mark()
	s.noticeCPUs()
	s.changes.read()
	s.sampler.Drain(func(sample *capture.Sample) {
		s.changes.deliver(sample.Snapshot.Time, handler)
		if sample.Value == 0 && len(s.counters) == 1 {
			sample.Value = int64(s.counters[0].Period)
		}
		// Beside a timer, whose period is thousands of nanoseconds, every switch is sampled.
		sample.Leaving = s.changes.switches != nil && (len(s.counters) == 1 || sample.Value == 1)
		handler.Sample(sample)
	})
	s.changes.deliver(horizon, handler)
}

// MissedSwitches reports whether the kernel has dropped records of threads that left or got a CPU.
func (s *Session) MissedSwitches() bool { return s.changes.missedSwitches }

// Stop ends the sampling. One more Read gives what is left.
func (s *Session) Stop() {
	// Counters go first, so that no sample is taken of a mapping that went unreported.
	s.closeEvents(func(e event) bool { return e.isCounter })
	s.closeEvents(func(event) bool { return true })
	s.perThread, s.perCPU = nil, nil
}

func (s *Session) closeEvents(chosen func(event) bool) {
	closing := map[int]bool{}
	for _, e := range s.events {
		if chosen(e) {
			closing[e.fd] = true
		}
	}
	for _, set := range s.rings {
		for _, r := range set.byCPU {
			r.retire(closing)
		}
	}
	for fd := range closing {
		_ = unix.Close(fd)
	}
	s.events = slices.DeleteFunc(s.events, chosen)
}

// Close frees the session and its sampler.
func (s *Session) Close() error {
	s.Stop()
	close(s.closed)
	for _, set := range s.rings {
		set.unmap(slices.Collect(maps.Keys(set.byCPU)))
	}
	if s.cpus != nil {
		s.cpus.close()
	}
	if s.waiter != nil {
		_ = s.waiter.file.Close()
	}
	return s.sampler.Close()
}
