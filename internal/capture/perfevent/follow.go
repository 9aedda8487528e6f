//go:build linux

package perfevent

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A source is one kind of event that a session needs.
type source struct {
	attr      unix.PerfEventAttr
	attach    func(fd, cpu int) error
	isCounter bool // or else it reports changes
}

// skipsShortThreads reports whether a thread can end before its own counter has first run over.
func (s source) skipsShortThreads() bool { return s.isCounter && s.attr.Sample != 1 }

// An event is a source that is open on one CPU.
type event struct {
	fd, cpu             int
	isCounter, wholeCPU bool
}

// A scope is what perf_event_open is to watch.
type scope struct {
	id       int // a thread, a cgroup's descriptor, or -1 for everything
	flags    int
	bits     uint64 // of each event's attributes
	wholeCPU bool
}

var everything = scope{id: -1, wholeCPU: true}

// sources lists those of changes first, so that no sample comes before the changes that it depends on.
func (s *Session) sources() []source {
	watch := func(bits uint64, to *ringSet) source {
		attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
		attr.Bits |= bits | unix.PerfBitExcludeKernel
		return source{attr: attr, attach: to.connect}
	}
	all := []source{watch(unix.PerfBitMmap|unix.PerfBitMmap2|unix.PerfBitComm|unix.PerfBitCommExec|unix.PerfBitTask, s.changes.mappings)}
	if s.changes.switches != nil {
		all = append(all, watch(unix.PerfBitContextSwitch, s.changes.switches))
	}
	for _, counter := range s.counters {
		attr := counter.attr()
		s.sampler.Configure(&attr)
		all = append(all, source{attr: attr, attach: s.sampler.Attach, isCounter: true})
	}
	return all
}

// follow opens sources on each of some CPUs: inherited events can only share a ring by CPU.
func (s *Session) follow(sources []source, where scope, cpus []int) error {
	for _, each := range sources {
		each.attr.Bits |= where.bits
		if countsDrops() {
			each.attr.Read_format = unix.PERF_FORMAT_LOST
		}
		for _, cpu := range cpus {
			fd, err := unix.PerfEventOpen(&each.attr, where.id, cpu, -1, where.flags|unix.PERF_FLAG_FD_CLOEXEC)
			if err != nil {
				return err
			}
			s.events = append(s.events, event{fd: fd, cpu: cpu, isCounter: each.isCounter, wholeCPU: where.wholeCPU})
			if err := each.attach(fd, cpu); err != nil {
				return err
			}
		}
	}
	return nil
}

// widen opens the chosen sources for whole CPUs, and no longer for each thread.
func (s *Session) widen(where scope, chosen func(source) bool) error {
	var narrow, wide []source
	for _, each := range s.perThread {
		if chosen(each) {
			wide = append(wide, each)
		} else {
			narrow = append(narrow, each)
		}
	}
	if len(wide) == 0 {
		return nil
	}
	s.perThread, s.perCPU, s.wholeCPUs = narrow, append(s.perCPU, wide...), where
	if err := s.cpus.guard(s.cpus.online); err != nil {
		return err
	}
	return s.follow(wide, where, s.cpus.online)
}

// FollowMachine follows every process or, if cgroup is not nil, those in that folder and below it.
func (s *Session) FollowMachine(cgroup *os.File) error {
	where := everything
	if cgroup != nil {
		where.id, where.flags = int(cgroup.Fd()), unix.PERF_FLAG_PID_CGROUP
	}
	switch err := s.widen(where, func(source) bool { return true }); {
	case err == nil:
		return nil
	case failure.IsBareRefusal(err):
		return errWholeCPUs
	case cgroup != nil && (errors.Is(err, unix.EBADF) || errors.Is(err, unix.ENOENT)):
		return errors.New("it is not a cgroup that has the perf_event controller; give a folder under /sys/fs/cgroup")
	default:
		return explain(err)
	}
}

// CountOnWholeCPUs makes counters run on from one thread to the next, so that a thread has its chance
// of a sample however soon it ends. The sampler itself must then pass over all but the target.
func (s *Session) CountOnWholeCPUs() error {
	err := s.widen(everything, source.skipsShortThreads)
	if err != nil {
		return explain(err)
	}
	return nil
}

// DescriptorsPerThread returns how many FollowProcess takes for each thread.
func (s *Session) DescriptorsPerThread() int { return len(s.perThread) * len(s.cpus.online) }

// FollowChild calls start, which must start a process, and follows that from its first
// instruction. The events are opened on a thread of ours, where they sleep until a copy of it
// calls exec.
func (s *Session) FollowChild(start func() error) error {
	result := make(chan error)
	go func() {
		// Never unlocked: the thread must end with the session and run nothing else.
		runtime.LockOSThread()
		if err := s.follow(s.perThread, scope{bits: unix.PerfBitDisabled | unix.PerfBitEnableOnExec}, s.ringCPUs()); err != nil {
			result <- fmt.Errorf("cannot sample: %w", explain(err))
			return
		}
		result <- start()
		<-s.closed
	}()
	return <-result
}

// ErrOtherUser reports a process that we may not sample.
var ErrOtherUser = failure.New(failure.ErrPermission, "it belongs to another user, or is not dumpable; run as root or with CAP_PERFMON")

// FollowProcess follows every thread of a running process, unless it was started by one that the
// session follows already.
func (s *Session) FollowProcess(pid int) error {
	seen := map[int]bool{}
	// A thread that starts meanwhile inherits events if its parent has them, and must not get more.
	for found := len(s.perThread) > 0; found; {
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
			if err := s.followThread(tid, s.ringCPUs()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Session) followThread(tid int, cpus []int) error {
	switch err := s.follow(s.perThread, scope{id: tid}, cpus); {
	case err == nil, procfs.IsGone(err):
		return nil
	case failure.IsBareRefusal(err):
		return ErrOtherUser
	default:
		return explain(err)
	}
}
