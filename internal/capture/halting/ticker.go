//go:build linux

package halting

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
)

const (
	// A thread that has not run for this long is idle. Those are looked at in turns, a few at each tick.
	idleAfter     = uint64(100 * time.Millisecond)
	idlePerTick   = 8
	maxIdleRounds = 40 // ticks in which each has its turn, however many there are

	// A worker waits for a thread that has been preempted to get a CPU again, so there may be many.
	maxWorkers = 64
	retryAfter = uint64(100 * time.Millisecond) // a refusal
)

// A thread belongs to a worker while it is busy, and else to the ticker.
type thread struct {
	process *process
	tid     int
	busy    atomic.Bool

	seen        procfs.Schedule
	ranAt       uint64
	preemptions uint64
	account     account
	program     int    // at its last halt
	name        string // as the reader has it
	isTold      bool   // the reader knows of it
}

// A ticker finds the threads that are running.
type ticker struct {
	*Sampler
	followed []*process
	count    int // of ticks
	threads  int // in the last tick
	workers  atomic.Int32
}

func (t *ticker) run() {
	runtime.LockOSThread() // for good, since it is changed
	askToBePrompt()
	defer func() {
		close(t.jobs)
		for _, p := range t.followed {
			if !p.isBusy() {
				p.close()
			}
		}
	}()
	for due := clock.Now(); t.sleepUntil(due); {
		t.tick()
		// Even steps could keep time with the target.
		period := t.options.Period
		due = max(due+uint64(period*3/4+rand.N(period/2)), clock.Now()+uint64(period/4))
	}
}

// askToBePrompt lets the calling thread have a busy CPU as soon as it wakes, from Linux 6.12, for shorter
// turns in exchange. Otherwise it would mostly run when the target gives way, as in a system call.
func askToBePrompt() {
	const shortestTurn = 100 * time.Microsecond
	if attr, err := unix.SchedGetAttr(0, 0); err == nil {
		attr.Runtime = uint64(shortestTurn)
		_ = unix.SchedSetAttr(0, attr, 0) // it only helps
	}
	// A slack timer would ring together with the target's.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
}

// sleepUntil reports false if the sampler is being stopped.
func (t *ticker) sleepUntil(due uint64) bool {
	const longestNap = 20 * time.Millisecond
	for {
		select {
		case <-t.stopping:
			return false
		default:
		}
		left := time.Duration(due - clock.Now())
		if left <= 0 {
			return true
		}
		nap := unix.NsecToTimespec(int64(min(left, longestNap)))
		_ = unix.Nanosleep(&nap, nil) // Go's own timers go by whole milliseconds
	}
}

func (t *ticker) tick() {
	for _, p := range t.takeArrivals() {
		t.listThreads(p)
		t.followed = append(t.followed, p)
	}
	rounds := min(1+t.threads/idlePerTick, maxIdleRounds)
	now := clock.Now()
	t.count++
	t.threads = 0
	for _, p := range t.followed {
		t.threads += len(p.threads)
		if p.left.Load() {
			continue
		}
		hasRun := false
		for _, th := range p.threads {
			if !th.busy.Load() && (now < th.ranAt+idleAfter || (th.tid+t.count)%rounds == 0) {
				hasRun = t.look(th, now) || hasRun
			}
		}
		if !hasRun {
			continue
		}
		if count, err := p.folder.ThreadCount(); err == nil && count != len(p.threads) {
			t.listThreads(p)
		}
	}
	t.followed = slices.DeleteFunc(t.followed, t.dropIfOver)
}

func (t *ticker) listThreads(p *process) {
	tids, _ := procfs.Threads(p.pid) // it may have ended
	for _, tid := range tids {
		if p.threads[tid] != nil {
			continue
		}
		th := &thread{process: p, tid: tid, ranAt: clock.Now()}
		if p.ranBefore {
			th.seen, _ = p.folder.Schedule(tid) // so may the thread
			th.settleUpTo(th.seen.Ran)
		}
		p.threads[tid] = th
	}
	p.ranBefore = false
}

// look hands a thread to a worker if it is running. It reports whether the thread has run or ended.
func (t *ticker) look(th *thread, now uint64) bool {
	p := th.process
	schedule, err := p.folder.Schedule(th.tid)
	if procfs.IsGone(err) {
		delete(p.threads, th.tid)
		if th.isTold && th.tid != p.pid {
			t.tellExit(capture.Thread{PID: p.pid, TID: th.tid})
		}
		return true
	}
	// One that has had no turn since its last halt would be halted before it could run, again and again.
	if err != nil || schedule == th.seen {
		return false
	}
	if schedule.Ran < th.seen.Ran { // its ID is another thread's now
		th.account = account{}
	}
	th.seen, th.ranAt = schedule, now
	if t.options.Alone {
		children, _ := p.folder.Children(th.tid) // it may have ended
		for _, child := range children {
			t.FollowNew(child)
		}
	}
	if refusedAt := p.refusedAt.Load(); refusedAt != never && now < refusedAt+retryAfter {
		th.settleUpTo(schedule.Ran)
		return true
	}
	if activity, err := p.folder.Activity(th.tid); err == nil && activity.Runnable {
		t.dispatch(th)
	} else {
		th.preemptions = activity.Preemptions
	}
	return true
}

// dispatch passes over the thread if every worker is busy. Its next halt then stands for this one too.
func (t *ticker) dispatch(th *thread) {
	th.busy.Store(true)
	select {
	case t.jobs <- th:
		return
	default:
	}
	if t.workers.Load() == maxWorkers {
		th.busy.Store(false)
		return
	}
	t.workers.Add(1)
	t.running.Go(func() {
		defer t.workers.Add(-1)
		ptrace.WithHalter(func(halter *ptrace.Halter) { t.work(halter, th) })
	})
}

func (p *process) isBusy() bool {
	for _, th := range p.threads {
		if th.busy.Load() {
			return true
		}
	}
	return false
}

// dropIfOver forgets a process that has ended or was left.
func (t *ticker) dropIfOver(p *process) bool {
	if len(p.threads) > 0 && (!p.left.Load() || p.isBusy()) {
		return false
	}
	if t.options.Alone {
		t.Leave(p.pid)
		if p.view.program > 0 {
			t.tellExit(p.mainThread())
		}
	}
	p.close()
	return true
}

func (s *Sampler) tellExit(thread capture.Thread) {
	at := clock.Now()
	s.addChange(func(h capture.Handler) { h.Exit(at, thread) })
}
