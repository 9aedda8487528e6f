package tracker

import (
	"math/rand/v2"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// The kernel does not see a goroutine wait, so those that do are counted now and then.
const (
	shortestPollInterval = uint64(10 * time.Millisecond)
	restPerPoll          = 20 // times as long as it took
	mostFailedPolls      = 16 // a program may not have started yet
)

// A poll follows the tasks of one process.
type poll struct {
	lastAt, nextAt uint64
	failures       int
}

// PollTasks adds the tasks that are waiting, each with the time since their process was last polled. It returns
// how soon to call it again, or limit if that is sooner.
func (t *Tracker) PollTasks(limit time.Duration, warn func(error)) time.Duration {
	for pid, p := range t.processes {
		pollers := p.space.Pollers()
		if len(pollers) == 0 || p.poll.failures == mostFailedPolls {
			continue
		}
		if clock.Now() >= p.poll.nextAt {
			t.pollTasksOf(pid, p, pollers, warn)
		}
		limit = min(limit, time.Duration(p.poll.nextAt-min(p.poll.nextAt, clock.Now())))
	}
	return limit
}

func (t *Tracker) pollTasksOf(pid int, p *target, pollers []vm.Poller, warn func(error)) {
	now := clock.Now()
	weight := now - p.poll.lastAt
	isFirst := p.poll.lastAt == 0
	p.poll.lastAt = now
	add := func(task *vm.Waiting) {
		if isFirst || task.IsRunnable && !t.options.CountsPreemption {
			return
		}
		sample := capture.Sample{Thread: capture.Thread{PID: pid}, User: capture.UserCaptured, Snapshot: task.Snapshot}
		sample.Snapshot.Time = now
		t.readLaunch(pid, p)
		thread := t.listThread(sample.Thread, task.Group, p)
		cause := wait.Lock // unless its stack says otherwise
		if task.IsRunnable {
			cause = wait.CPU
		}
		set := t.withCause(clearOfCause(task.Labels), cause)
		id := t.stacks.intern(&sample, t.crew.own().walk(&sample, p.space))
		t.stacks.add(now-weight, profile.Sample{Thread: thread, Stack: id, Labels: set, Count: 1, Value: int64(weight)})
	}
	for _, poller := range pollers {
		if err := poller.PollTasks(add); err != nil {
			p.poll.failures++
			if p.poll.failures == mostFailedPolls {
				warn(err)
			}
		}
	}
	// The interval varies, or it could keep in step with a program's timer.
	rest := max(shortestPollInterval, restPerPoll*(clock.Now()-now))
	p.poll.nextAt = now + rest/2 + rand.Uint64N(rest)
}
