package ptrace

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/procfs"
)

const (
	// A thread in uninterruptible sleep is given this long to wake, while the others stand still.
	sleeperPatience = 10 * time.Millisecond
	// Any other thread only needs a turn on a CPU.
	patience = 2 * time.Second
	// Each round finds the threads that were started during the one before.
	maxRounds = 64
	// The first rounds also find the sleepers that have woken. Among thousands, some always have.
	sleeperRounds = 4
)

// ErrChanged reports that a process ended, or replaced its program, while it was being halted.
var ErrChanged = errors.New("it ended or started another program meanwhile")

type phase int

const (
	stopping phase = iota
	stopped
	stuck // it is in the kernel, and will stop before it runs an instruction of its own
)

type tracee struct {
	phase  phase
	signal uintptr // to give back
}

type tracer struct {
	pid     int
	machine *machine.Machine
	reader  Reader
	before  map[int]procfs.Status // halting hides what a thread was doing

	asleep      map[int]*sleeper
	restartable map[int]bool // the threads whose call, if the halt ends it, may be made again
	peeker      Peeker

	mu   sync.Mutex // guards changes of held against the supervisor
	held map[int]*tracee
}

// A Reader copies what it needs of a process. The threads that it is given have registers but no memory yet.
type Reader interface {
	// ReadSleeper reads a thread whose system call a halt would end, and reports whether the result
	// will do. If not, it may be called again with all general registers, and else the thread is halted.
	ReadSleeper(thread *capture.Stopped, allRegisters bool) bool
	// ReadHalted is called while the process stands still, with its threads, the main one first. Those
	// that were left asleep are as ReadSleeper left them.
	ReadHalted(threads []capture.Stopped, leftAsleep func(tid int) bool) error
}

// Pause halts a process, has it read, and lets it go on.
func Pause(pid int, m *machine.Machine, reader Reader) error {
	t := &tracer{
		pid: pid, machine: m, reader: reader,
		before: map[int]procfs.Status{}, asleep: map[int]*sleeper{}, restartable: map[int]bool{}, held: map[int]*tracee{},
	}
	defer t.peeker.Close()
	done := make(chan error)
	var tracerID int
	go OnDoomedThread(func() {
		tracerID = unix.Gettid()
		done <- t.run()
	})
	// A thread in exec waits until its killed siblings are released, and holds a lock that seizing
	// needs. So the tracer cannot be the one who releases them.
	const interval = 20 * time.Millisecond
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			awaitEnd(tracerID)
			return err
		case <-ticker.C:
			start := time.Now()
			t.mu.Lock()
			tids := slices.Collect(maps.Keys(t.held))
			t.mu.Unlock()
			for _, tid := range tids {
				hasEnded(pid, tid)
			}
			// With thousands of threads, looking at a fixed rate would take quadratic time.
			ticker.Reset(max(interval, 30*time.Since(start)))
		}
	}
}

// awaitEnd waits for one of our threads to go, so that the process can be traced again at once.
func awaitEnd(tid int) {
	for start := time.Now(); unix.Tgkill(os.Getpid(), tid, 0) == nil && time.Since(start) < patience; {
		nap()
	}
}

// nap is shorter than the Go runtime's timers can be.
func nap() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil) }

func (t *tracer) run() error {
	tids, err := t.toHalt(0)
	if err != nil {
		return err
	}
	resumed := KeepRunning()
	defer resumed()
	defer t.release()
	deadline := time.Now().Add(patience)
	for round := 1; round <= maxRounds; round++ {
		fresh, err := t.seize(tids)
		if err != nil {
			return err
		}
		if len(fresh) == 0 {
			break
		}
		for _, tid := range fresh {
			_ = Request(unix.PTRACE_INTERRUPT, tid, 0, 0) // it fails only for a thread that has ended
		}
		t.awaitStops(fresh, deadline)
		tids, err = t.toHalt(round)
		if err != nil {
			return err
		}
	}
	threads, err := t.describe()
	if err != nil {
		return err
	}
	return t.reader.ReadHalted(threads, func(tid int) bool { return t.asleep[tid] != nil })
}

// toHalt lists the threads that are neither held nor left asleep.
func (t *tracer) toHalt(round int) ([]int, error) {
	tids, err := procfs.Threads(t.pid)
	if err != nil {
		return nil, ErrChanged
	}
	if round < sleeperRounds {
		maps.DeleteFunc(t.asleep, func(_ int, s *sleeper) bool { return !s.undisturbed() })
	}
	tids = slices.DeleteFunc(tids, func(tid int) bool {
		if t.held[tid] != nil || t.asleep[tid] != nil {
			return true
		}
		status, err := procfs.ReadStatus(tid)
		t.before[tid] = status
		return err != nil || status.Exited()
	})
	// While the first stacks were read, other threads may have begun to wait.
	if slow := t.survey(tids); slow && round == 0 {
		t.survey(tids)
	}
	return slices.DeleteFunc(tids, func(tid int) bool { return t.asleep[tid] != nil }), nil
}

// seize becomes the tracer of those threads that still exist. That does not stop them.
func (t *tracer) seize(tids []int) ([]int, error) {
	var fresh []int
	for _, tid := range tids {
		// The ID of a thread that has ended meanwhile may be another process's by now.
		if errors.Is(unix.Tgkill(t.pid, tid, 0), unix.ESRCH) {
			continue
		}
		if err := unix.PtraceSeize(tid); err != nil {
			if err := t.whyNotSeized(tid, err); err != nil {
				return nil, err
			}
			continue
		}
		t.mu.Lock()
		t.held[tid] = &tracee{}
		t.mu.Unlock()
		fresh = append(fresh, tid)
	}
	return fresh, nil
}

// whyNotSeized returns nil for a thread that has merely ended.
func (t *tracer) whyNotSeized(tid int, cause error) error {
	if status, err := procfs.ReadStatus(tid); err != nil || status.Exited() || errors.Is(cause, unix.ESRCH) {
		return nil
	}
	switch other, _ := procfs.TracerOf(tid); {
	case other == unix.Gettid(): // exec has given a thread of ours the main thread's ID
		return ErrChanged
	case other != 0:
		return tracedBy(other)
	case errors.Is(cause, unix.EPERM) && len(t.held) > 0: // the ID was that of a thread on its way out
		return ErrChanged
	}
	return cause
}

func (t *tracer) awaitStops(waiting []int, deadline time.Time) {
	waiting = slices.Clone(waiting)
	for nextLook := time.Now().Add(sleeperPatience); ; nap() {
		now := time.Now()
		look := now.After(nextLook)
		if look {
			nextLook = now.Add(sleeperPatience)
		}
		waiting = slices.DeleteFunc(waiting, func(tid int) bool {
			return t.poll(tid) || look && t.giveUp(tid, now.After(deadline))
		})
		if len(waiting) == 0 {
			return
		}
	}
}

// poll reports whether a thread has stopped or ended.
func (t *tracer) poll(tid int) bool {
	if info, err := SignalInfo(tid); err == nil {
		*t.held[tid] = tracee{phase: stopped, signal: pendingSignal(&info)}
		if canRestart && t.restartable[tid] {
			restart(tid, &info)
		}
		return true
	}
	ended := hasEnded(t.pid, tid)
	if ended {
		t.forget(tid)
	}
	return ended
}

// giveUp reports whether a thread that is slow to stop is not worth waiting for.
func (t *tracer) giveUp(tid int, late bool) bool {
	switch status, err := procfs.ReadStatus(tid); {
	case err != nil || status.Exited(): // wait says nothing of a main thread that others outlive
		t.forget(tid)
	case status.State == 'D' || late:
		t.held[tid].phase, t.before[tid] = stuck, status
	default:
		return false
	}
	return true
}

func (t *tracer) forget(tid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.held, tid)
}

func (t *tracer) describe() ([]capture.Stopped, error) {
	threads := make([]capture.Stopped, 0, len(t.held))
	for _, s := range t.asleep {
		threads = append(threads, s.thread)
	}
	for _, tid := range slices.Collect(maps.Keys(t.held)) {
		if t.held[tid].phase == stuck {
			t.poll(tid)
			if t.held[tid] == nil {
				continue
			}
		}
		thread := t.named(tid)
		if t.held[tid].phase == stuck {
			if call, err := procfs.ReadSyscall(tid); err == nil {
				t.setKnownRegisters(&thread, call)
			}
		} else if !ReadRegisters(t.machine, &thread) {
			return nil, ErrChanged // only exit and exec end a stopped thread, and they end all
		}
		threads = append(threads, thread)
	}
	if len(threads) == 0 {
		return nil, ErrChanged
	}
	// IDs wrap around, so those below the main thread's are the youngest.
	slices.SortFunc(threads, func(a, b capture.Stopped) int { return cmp.Compare(uint(a.TID-t.pid), uint(b.TID-t.pid)) })
	return threads, nil
}

func (t *tracer) named(tid int) capture.Stopped {
	return capture.Stopped{TID: tid, Name: t.before[tid].Name, State: t.before[tid].StateName()}
}

// release lets the stopped threads go. One that job control had stopped stays so.
func (t *tracer) release() {
	for tid, held := range t.held {
		if held.phase == stopped {
			_ = Request(unix.PTRACE_DETACH, tid, 0, held.signal) // it fails only for a thread that was killed
		}
	}
}
