//go:build linux

package perfevent

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// A scope is what perf_event_open is to watch.
type scope struct {
	id    int // a thread, a cgroup's descriptor, or -1 for everything
	flags int
	bits  uint64 // of each event's attributes
}

// follow opens a scope's events on every CPU: inherited events can only share a ring by CPU.
func (s *Session) follow(where scope) error {
	open := func(attr unix.PerfEventAttr, attach func(fd, cpu int) error) error {
		attr.Bits |= where.bits
		for _, cpu := range s.cpus {
			fd, err := unix.PerfEventOpen(&attr, where.id, cpu, -1, where.flags|unix.PERF_FLAG_FD_CLOEXEC)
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
	watch := func(bits uint64, to rings) error {
		attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
		attr.Bits |= bits | unix.PerfBitExcludeKernel
		return open(attr, to.connect)
	}
	err := watch(unix.PerfBitMmap|unix.PerfBitMmap2|unix.PerfBitComm|unix.PerfBitCommExec|unix.PerfBitTask, s.changeRings)
	if err == nil && s.switchRings != nil {
		err = watch(unix.PerfBitContextSwitch, s.switchRings)
	}
	for i := 0; err == nil && i < len(s.counters); i++ {
		attr := s.counters[i].attr()
		s.sampler.Configure(&attr)
		err = open(attr, s.sampler.Attach)
	}
	return err
}

// FollowMachine follows every process or, if cgroup is not nil, those in that folder and below it.
func (s *Session) FollowMachine(cgroup *os.File) error {
	where := scope{id: -1}
	if cgroup != nil {
		where = scope{id: int(cgroup.Fd()), flags: unix.PERF_FLAG_PID_CGROUP}
	}
	switch err := s.follow(where); {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return errWholeCPUs
	case cgroup != nil && (errors.Is(err, unix.EBADF) || errors.Is(err, unix.ENOENT)):
		return errors.New("it is not a cgroup that has the perf_event controller; give a folder under /sys/fs/cgroup")
	default:
		return explain(err)
	}
}

// FollowChild calls start, which must start a process, and follows that from its first
// instruction. The events are opened on a thread of ours, where they sleep until a copy of it
// calls exec.
func (s *Session) FollowChild(start func() error) error {
	result := make(chan error)
	go func() {
		// Never unlocked: the thread must end with the session and run nothing else.
		runtime.LockOSThread()
		if err := s.follow(scope{bits: unix.PerfBitDisabled | unix.PerfBitEnableOnExec}); err != nil {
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
				_, child := c.record().Relatives()
				seen[child.TID] = true
			}
		}
		found = false
		for _, tid := range tids {
			if seen[tid] {
				continue
			}
			seen[tid], found = true, true
			if err := s.follow(scope{id: tid}); errors.Is(err, os.ErrPermission) {
				return ErrOtherUser
			} else if err != nil && !procfs.IsGone(err) {
				return explain(err)
			}
		}
	}
	return nil
}
