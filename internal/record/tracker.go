package record

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
)

// Samples arrive out of order by microseconds, so nothing older than this is needed again.
const history = uint64(time.Second)

// A tracker keeps the state of each sampled process. It implements capture.Handler.
type tracker struct {
	modules   *process.Modules
	stacks    *stackBuilder
	goHints   goHints
	processes map[int]*target
	// The time of the latest sample or exit, and that time when the past was last forgotten.
	latest, forgotten uint64
	// How long a sample may wait: some runtimes soon move what its frames point to.
	maxDelay time.Duration
}

// A target is one process.
type target struct {
	space   *process.Space
	name    string
	threads map[int]*thread
	// inExec holds from an exec until the first sample of the new program's stack.
	inExec   bool
	goHinted bool
	rereadAt uint64
}

type thread struct {
	name     string
	index    int32 // in the profile, or unlisted
	exitedAt uint64
}

const unlisted = -1

func newTracker(modules *process.Modules, stacks *stackBuilder, hints goHints) *tracker {
	return &tracker{modules: modules, stacks: stacks, goHints: hints, processes: map[int]*target{}, maxDelay: readInterval}
}

func (t *tracker) target(pid int) *target {
	p := t.processes[pid]
	if p == nil {
		p = &target{space: t.modules.NewLiveSpace(pid), threads: map[int]*thread{}}
		t.processes[pid] = p
	}
	return p
}

func (p *target) thread(tid int) *thread {
	th := p.threads[tid]
	if th == nil {
		th = &thread{name: p.name, index: unlisted}
		p.threads[tid] = th
	}
	return th
}

// adopt reads from /proc the state of a process whose history we have not seen.
func (t *tracker) adopt(pid int, at uint64) error {
	p := t.target(pid)
	p.rereadAt = at
	tids, err := procfs.Threads(pid)
	if err != nil {
		return err
	}
	for _, tid := range tids {
		if status, err := procfs.ReadStatus(tid); err == nil {
			t.Rename(capture.Thread{PID: pid, TID: tid}, status.Name)
		}
	}
	err = p.space.ReadLive(at)
	t.hintGo(pid, p)
	t.maxDelay = p.space.MaxDelay(t.maxDelay)
	return err
}

func (t *tracker) Sample(sample *capture.Sample) {
	now := sample.Snapshot.Time
	t.latest = max(t.latest, now)
	p := t.target(sample.PID)
	if sample.User == capture.UserCaptured {
		if p.inExec = p.inExec && len(sample.Snapshot.Regions) == 0 && len(sample.Kernel) > 0; p.inExec {
			sample.User = capture.UserGone // the registers are still those of the old program
		} else if _, known := p.space.Lookup(sample.Snapshot.Regs.PC.Addr(), now); !known && now > p.rereadAt+history {
			// The kernel does not report mremap. If the process is gone, the stack is marked.
			_ = t.adopt(sample.PID, now)
		}
		t.hintGo(sample.PID, p)
	}
	th := p.thread(sample.TID)
	if th.index == unlisted {
		th.index = t.stacks.builder.Thread(profile.Thread{PID: sample.PID, TID: sample.TID, Name: th.name, Process: p.name})
	}
	t.stacks.add(sample, p.space, th.index)
}

// hintGo tells the sampler where a Go process keeps its g, as soon as that can be known.
func (t *tracker) hintGo(pid int, p *target) {
	if t.goHints == nil || p.space.Go == nil || p.goHinted {
		return
	}
	if offset, ok := p.space.Go.GOffset(p.space.Memory(), p.space.GoBias); ok {
		p.goHinted = true
		t.goHints.SetGOffset(pid, offset)
	}
}

// endProgram lets go of what belongs to the program that a process has been running.
func (t *tracker) endProgram(pid int, at uint64) {
	p := t.target(pid)
	p.space.Clear(at)
	clear(p.threads)
	if p.goHinted {
		p.goHinted = false
		t.goHints.ForgetGOffset(pid)
	}
}

func (t *tracker) Map(at uint64, thread capture.Thread, mapping capture.Mapping) {
	p := t.target(thread.PID)
	p.space.AddMapping(mapping, at, t.modules.LiveOpener(thread, wallTime(at)))
	t.hintGo(thread.PID, p)
	t.maxDelay = p.space.MaxDelay(t.maxDelay)
}

// wallTime converts a recent time on the kernel's monotonic clock.
func wallTime(monotonic uint64) time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for a bad clock or pointer
	// A time namespace shifts our reading of that clock, so an unlikely age is not believed.
	age := time.Duration(now.Nano() - int64(monotonic))
	if age < 0 || age > 10*time.Second {
		age = 0
	}
	return time.Now().Add(-age)
}

func (t *tracker) Fork(at uint64, parent, child capture.Thread) {
	p := t.target(parent.PID)
	name := p.thread(parent.TID).name
	if child.PID != parent.PID {
		t.endProgram(child.PID, at) // of an earlier process with this ID
		p = &target{space: p.space.Fork(child.PID), name: name, threads: map[int]*thread{}}
		t.processes[child.PID] = p
	}
	p.threads[child.TID] = &thread{name: name, index: unlisted}
}

func (t *tracker) Exec(at uint64, thread capture.Thread) {
	t.endProgram(thread.PID, at)
	t.target(thread.PID).inExec = true
}

func (t *tracker) Rename(thread capture.Thread, name string) {
	p := t.target(thread.PID)
	if thread.TID == thread.PID {
		p.name = name
	}
	th := p.thread(thread.TID)
	th.name, th.index = name, unlisted
}

func (t *tracker) Exit(at uint64, thread capture.Thread) {
	t.latest = max(t.latest, at)
	t.target(thread.PID).thread(thread.TID).exitedAt = at
}

func (t *tracker) MissedChanges(at uint64) {
	t.modules.Warn(errors.New("the kernel dropped some records of mappings, so they were read again; frames sampled just before may have wrong names"))
	for pid := range t.processes {
		_ = t.adopt(pid, at) // it may have ended
	}
}

// forgetPast frees old mappings, and threads and processes that have ended.
func (t *tracker) forgetPast() {
	if t.latest < t.forgotten+history {
		return
	}
	before := t.forgotten
	t.forgotten, t.maxDelay = t.latest, readInterval
	for pid, p := range t.processes {
		p.space.Forget(before)
		for tid, th := range p.threads {
			if th.exitedAt != 0 && th.exitedAt < before {
				delete(p.threads, tid)
			}
		}
		if len(p.threads) == 0 {
			t.endProgram(pid, before)
			delete(t.processes, pid)
		}
		t.maxDelay = p.space.MaxDelay(t.maxDelay)
	}
}
