//go:build linux

package perfevent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/clock"
)

// A cpuList knows which CPUs are online.
type cpuList struct {
	file      *os.File
	fd        int // of the file, since asking that is a system call which wakes the scheduler's monitor
	text      []byte
	online    []int
	checkedAt uint64

	// A CPU that goes offline ends its events for good, though it may be back before the list is next
	// read, as after a suspend. Each guard is such an event, whose time stands still once it has ended.
	guards    map[int]int // descriptors, by CPU
	guardedAt uint64

	// unwatched holds the CPUs that have come online, until the session covers them.
	unwatched []int
}

func openCPUList() (*cpuList, error) {
	file, err := os.Open("/sys/devices/system/cpu/online")
	if err != nil {
		return nil, fmt.Errorf("cannot list the CPUs: %w", err)
	}
	l := &cpuList{file: file, fd: int(file.Fd()), guards: map[int]int{}, guardedAt: clock.Now()}
	if err := l.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot list the CPUs: %w", err), file.Close())
	}
	return l, nil
}

func onlineCPUs() ([]int, error) {
	l, err := openCPUList()
	if err != nil {
		return nil, err
	}
	defer l.close()
	return l.online, nil
}

func (l *cpuList) read() error {
	var buffer [4096]byte
	l.checkedAt = clock.Now()
	n, err := readBriefly(unix.SYS_PREAD64, l.fd, buffer[:])
	if err != nil {
		return err
	}
	if bytes.Equal(buffer[:n], l.text) {
		return nil
	}
	text := string(buffer[:n])
	var cpus []int
	for span := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		bounds := strings.Split(span, "-")
		first, errFirst := strconv.Atoi(bounds[0])
		last, errLast := strconv.Atoi(bounds[len(bounds)-1])
		if err := errors.Join(errFirst, errLast); err != nil {
			return err
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	l.text, l.online = []byte(text), cpus
	return nil
}

// guard gives a guard to each of some CPUs that has none.
func (l *cpuList) guard(cpus []int) error {
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Read_format = unix.PERF_FORMAT_TOTAL_TIME_ENABLED
	for _, cpu := range cpus {
		if l.isGuarded(cpu) {
			continue
		}
		fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return err
		}
		l.guards[cpu] = fd
	}
	return nil
}

// dropEndedGuards takes the guards from the CPUs that have been offline.
func (l *cpuList) dropEndedGuards() {
	l.guardedAt = clock.Now()
	suspects := maps.Clone(l.guards)
	// The second pause is for a clock that only moves with the kernel's tick.
	for _, pause := range []time.Duration{0, 20 * time.Millisecond} {
		before := map[int]uint64{}
		for cpu, fd := range suspects {
			before[cpu], _ = readSecondWord(fd) // an open event can be read
		}
		if len(suspects) > 0 {
			time.Sleep(pause)
		}
		maps.DeleteFunc(suspects, func(cpu, fd int) bool {
			after, _ := readSecondWord(fd)
			return after != before[cpu]
		})
	}
	for cpu, fd := range suspects {
		_ = unix.Close(fd)
		delete(l.guards, cpu)
	}
}

func (l *cpuList) isGuarded(cpu int) bool {
	_, ok := l.guards[cpu]
	return ok
}

func (l *cpuList) close() {
	for _, fd := range l.guards {
		_ = unix.Close(fd)
	}
	_ = l.file.Close()
}

// noticeCPUs opens a gap if a CPU is online that lacks some of the session's events: a program may
// have started on it unseen.
func (s *Session) noticeCPUs() {
	l := s.cpus
	since, before := l.checkedAt, l.online
	_ = l.read() // it could be read before, and else the list stays as it was
	if !slices.Equal(before, l.online) || l.checkedAt > l.guardedAt+uint64(time.Second) {
		l.dropEndedGuards()
	}
	hadGap := len(l.unwatched) > 0
	l.unwatched = l.unwatched[:0]
	for _, cpu := range l.online {
		if s.changes.mappings.byCPU[cpu] == nil || len(s.perCPU) > 0 && !l.isGuarded(cpu) {
			l.unwatched = append(l.unwatched, cpu)
		}
	}
	switch hasGap := len(l.unwatched) > 0; {
	case hasGap && !hadGap:
		s.changes.mark(gapStart, since)
	case hadGap && !hasGap:
		s.changes.mark(gapEnd, clock.Now())
	}
}

// UnwatchedCPUs returns the CPUs that have come online since the session began or Cover was last called.
func (s *Session) UnwatchedCPUs() []int { return slices.Clone(s.cpus.unwatched) }

// Cover extends the session to the unwatched CPUs, for the given threads and all that they start.
func (s *Session) Cover(tids []int) error {
	cpus := s.cpus.unwatched
	fresh := slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return s.changes.mappings.byCPU[cpu] != nil })
	if err := s.addRings(fresh); err != nil {
		return err
	}
	s.cpus.unwatched = nil
	defer func() { s.changes.mark(gapEnd, clock.Now()) }()

	var failure error
	for _, tid := range tids {
		failure = cmp.Or(s.followThread(tid, fresh), failure)
	}
	if len(s.perCPU) == 0 {
		return failure
	}
	s.closeEvents(func(e event) bool { return e.wholeCPU && slices.Contains(cpus, e.cpu) })
	return cmp.Or(failure, s.cpus.guard(cpus), s.follow(s.perCPU, s.wholeCPUs, cpus))
}
