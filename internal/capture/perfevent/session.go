package perfevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Sampler copies a thread's state when a timer event fires.
type Sampler interface {
	// Configure adjusts the timer event before it is opened, and Attach gets it afterwards.
	Configure(attr *unix.PerfEventAttr)
	Attach(fd, cpu int) error
	// Descriptors become readable when samples should be read soon.
	Descriptors() []int
	// Mark notes which samples have arrived, and Drain hands over those, oldest first.
	Mark()
	Drain(handle func(*capture.Sample))
	// Lost returns how many samples found no room.
	Lost() uint64
	Close() error
}

// A Session samples some threads and all that they start.
type Session struct {
	sampler Sampler
	period  time.Duration
	cpus    []int
	changes changeQueue
	events  []int
	wakeFD  int
	polled  []unix.PollFd
	closed  chan struct{}
}

// Open returns a session that follows nothing yet. It owns the sampler, even if it fails.
func Open(sampler Sampler, period time.Duration) (*Session, error) {
	s := &Session{sampler: sampler, period: period, wakeFD: -1, closed: make(chan struct{})}
	if err := s.open(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) open() (err error) {
	if limit, err := procfs.Setting("kernel.perf_event_max_sample_rate"); err == nil && time.Duration(limit)*(s.period+1) < time.Second {
		return fmt.Errorf("the kernel allows at most %d samples a second; lower -F or raise kernel.perf_event_max_sample_rate", limit)
	}
	if s.cpus, err = onlineCPUs(); err != nil {
		return err
	}
	// A file must be opened while its process lives, so every change wakes us at once.
	if s.changes.rings, err = openRings(s.cpus, 256<<10, func(int) int { return 1 }); err != nil {
		return err
	}
	if s.wakeFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return err
	}
	for _, fds := range [][]int{{s.wakeFD}, s.changes.rings.descriptors(), s.sampler.Descriptors()} {
		for _, fd := range fds {
			s.polled = append(s.polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
	}
	return nil
}

// follow opens a thread's events on every CPU: inherited events can only share a ring by CPU.
func (s *Session) follow(tid int, bits uint64) error {
	tracker := newAttr(unix.PERF_COUNT_SW_DUMMY)
	tracker.Bits |= bits | unix.PerfBitExcludeKernel | unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask
	timer := newAttr(unix.PERF_COUNT_SW_CPU_CLOCK)
	timer.Bits |= bits
	timer.Sample = uint64(s.period)
	s.sampler.Configure(&timer)
	open := func(attr *unix.PerfEventAttr, attach func(fd, cpu int) error) error {
		for _, cpu := range s.cpus {
			fd, err := unix.PerfEventOpen(attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
			if err != nil {
				return err
			}
			s.events = append(s.events, fd)
			if err := attach(fd, cpu); err != nil {
				return err
			}
		}
		return nil
	}
	if err := open(&tracker, s.changes.rings.connect); err != nil {
		return err
	}
	return open(&timer, s.sampler.Attach)
}

// FollowChild calls start, which must start a process, and follows that from its first
// instruction. The events are opened on a thread of ours, where they sleep until a copy of it
// calls exec.
func (s *Session) FollowChild(start func() error) error {
	result := make(chan error)
	go func() {
		// Never unlocked: the thread must end with the session and run nothing else.
		runtime.LockOSThread()
		if err := s.follow(0, unix.PerfBitDisabled|unix.PerfBitEnableOnExec); err != nil {
			result <- fmt.Errorf("cannot sample: %w", explain(err))
			return
		}
		result <- start()
		<-s.closed
	}()
	return <-result
}

// ErrOtherUser reports a process that we may not sample.
var ErrOtherUser = errors.New("it belongs to another user, or is not dumpable; run as root or with CAP_PERFMON")

// FollowProcess follows every thread of a running process, unless it was started by one that the
// session follows already.
func (s *Session) FollowProcess(pid int) error {
	seen := map[int]bool{}
	// A thread that starts meanwhile inherits events if its parent has them, and must not get more.
	for found := true; found; {
		tids, err := procfs.Threads(pid)
		if err != nil {
			return err
		}
		s.changes.read()
		for i := range s.changes.pending {
			if c := &s.changes.pending[i]; c.kind == unix.PERF_RECORD_FORK {
				_, child := c.relatives()
				seen[child.TID] = true
			}
		}
		found = false
		for _, tid := range tids {
			if seen[tid] {
				continue
			}
			seen[tid], found = true, true
			if err := s.follow(tid, 0); errors.Is(err, os.ErrPermission) {
				return ErrOtherUser
			} else if err != nil && !procfs.IsGone(err) {
				return explain(err)
			}
		}
	}
	return nil
}

// Wait returns when there is something to read soon, after the timeout, or once Interrupt was called.
func (s *Session) Wait(timeout time.Duration) {
	if len(s.changes.pending) == 0 {
		_, _ = unix.Poll(s.polled, int(timeout.Milliseconds())) // an early return is harmless
	}
}

// Interrupt makes every Wait return at once. Any goroutine may call it until Close.
func (s *Session) Interrupt() {
	_, _ = unix.Write(s.wakeFD, binary.NativeEndian.AppendUint64(nil, 1))
}

// Read hands over what has happened since the last call.
func (s *Session) Read(handler capture.Handler) {
	// Whatever a marked sample depends on happened before it, so it is in the rings by now.
	s.sampler.Mark()
	horizon := s.changes.fill()
	s.sampler.Drain(func(sample *capture.Sample) {
		s.changes.deliver(min(sample.Snapshot.Time, horizon), handler)
		sample.Value = int64(s.period)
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
	s.changes.rings.close()
	if s.wakeFD >= 0 {
		_ = unix.Close(s.wakeFD)
	}
	return s.sampler.Close()
}
