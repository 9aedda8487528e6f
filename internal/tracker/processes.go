package tracker

import (
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A target is one process.
type target struct {
	space   *process.Space
	name    string
	threads map[int]*thread
	// inExec holds from an exec until the first sample of the new program's stack.
	inExec  bool
	execAt  uint64
	planned process.Plan // as the source has it
	// program tells what it runs from all that has had its ID. A child shares its parent's until it execs.
	program  uint32
	rereadAt uint64
	// known holds once we have seen the process start, or have read its state.
	known    bool
	activeAt uint64
	poll     poll
	futexes  map[uint64][]*absences // the threads that wait on each futex

	queue []*capture.Sample // that are still to be walked
	lane  int               // that last walked them
	share share

	launch     launch
	origin     profile.Origin
	originRead bool
}

type thread struct {
	name     string // the kernel's
	ownName  string // its language's, if it has one
	namedAt  uint64
	index    int32 // in the profile, or unlisted
	listedAs string
	exitedAt uint64
	absences absences
	last     *stack.Trace // nil unless it is ending, and the source has copied its stack
}

const unlisted = -1

// Follows reports whether the tracker has heard of a process, and has not dropped it since.
func (t *Tracker) Follows(pid int) bool { return t.processes[pid] != nil }

// LivePIDs lists the processes that have not been seen to end.
func (t *Tracker) LivePIDs() (pids []int) {
	for pid := range t.processes {
		if !t.HasEnded(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// HasEnded reports whether all the known threads of a process have been seen to end.
func (t *Tracker) HasEnded(pid int) bool {
	for _, th := range t.target(pid).threads {
		if th.exitedAt == 0 {
			return false
		}
	}
	return true
}

// ProcessName returns the name of a process's main thread.
func (t *Tracker) ProcessName(pid int) string { return t.target(pid).name }

// target returns a process with no sample still to be walked.
func (t *Tracker) target(pid int) *target {
	p := t.processes[pid]
	if p == nil {
		p = &target{space: t.options.Host.NewSpace(pid), threads: map[int]*thread{}, activeAt: t.latest, program: t.newProgram()}
		t.processes[pid] = p
	}
	t.finishQueue(p)
	return p
}

func (t *Tracker) newProgram() uint32 {
	t.lastProgram++
	return t.lastProgram
}

// knownTarget first reads the state of a process that was there before we watched. A recording of a
// whole machine thus spends nothing on idle processes.
func (t *Tracker) knownTarget(pid int, at uint64) *target {
	p := t.target(pid)
	if !p.known && !t.gaps.hold(at) {
		_ = t.Adopt(pid, at) // if it has ended, its stacks are marked
	}
	p.activeAt = at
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

// Adopt asks the host for the state of a process whose history we have not seen.
func (t *Tracker) Adopt(pid int, at uint64) error {
	p := t.target(pid)
	p.rereadAt, p.known, p.activeAt = at, true, max(at, p.activeAt)
	names, err := t.options.Host.Reread(pid, p.space, at)
	for tid, name := range names {
		t.Rename(capture.Thread{PID: pid, TID: tid}, name)
	}
	for tid, th := range p.threads { // their ends may have gone unseen
		if _, alive := names[tid]; !alive && (len(names) > 0 || err != nil) && th.exitedAt == 0 {
			th.exitedAt = at
		}
	}
	t.passOnPlan(pid, p)
	t.watch.follow(p)
	return err
}

// endProgram lets go of what belongs to the program that a process has been running.
func (t *Tracker) endProgram(pid int, at uint64) {
	t.forgetCode(pid, at)
	clear(t.target(pid).threads)
	clear(t.target(pid).futexes)
}

func (t *Tracker) forgetCode(pid int, at uint64) {
	p := t.target(pid)
	t.hasEndedRuntimes = t.hasEndedRuntimes || p.space.ReadsLate()
	p.space.Clear(at)
	delete(t.watch.followed, p)
	p.program = t.newProgram()
	p.poll = poll{}
	t.passOnPlan(pid, p)
}

// Drop forgets a process, as when its ID has gone to one that is not followed.
func (t *Tracker) Drop(pid int, at uint64) {
	t.endProgram(pid, at)
	delete(t.processes, pid)
}

// Map implements capture.Handler.
func (t *Tracker) Map(at uint64, thread capture.Thread, mapping capture.Mapping) {
	if t.gaps.open > 0 { // a record that was lost may have replaced it at once
		return
	}
	p := t.target(thread.PID)
	if p.execAt != 0 { // it may have ended by its first sample's turn
		t.readLaunch(thread.PID, p)
	}
	p.space.AddMapping(mapping, at, t.options.Host.Opener(thread, at))
	t.passOnPlan(thread.PID, p)
	t.watch.follow(p)
}

// Fork implements capture.Handler.
func (t *Tracker) Fork(at uint64, parent, child capture.Thread) {
	p := t.knownTarget(parent.PID, at)
	name := p.thread(parent.TID).name
	if child.PID != parent.PID {
		t.endProgram(child.PID, at) // of an earlier process with this ID
		t.ledger.begin(child.PID)
		space := t.options.Host.NewSpace(child.PID)
		space.Inherit(p.space)
		p = &target{
			space: space, name: name, threads: map[int]*thread{},
			known: p.known, activeAt: at, program: p.program,
			launch: launch{Launch: profile.Launch{Parent: parent.PID, Command: p.launch.Command}},
		}
		t.processes[child.PID] = p
		t.passOnPlan(child.PID, p)
		t.watch.follow(p)
	}
	p.threads[child.TID] = &thread{name: name, index: unlisted}
}

// Exec implements capture.Handler.
func (t *Tracker) Exec(at uint64, thread capture.Thread) {
	t.endProgram(thread.PID, at)
	t.ledger.exec(thread.PID)
	p := t.target(thread.PID)
	p.inExec, p.known, p.activeAt = true, t.gaps.open == 0, at
	p.execAt = at
	p.launch = launch{Launch: profile.Launch{Parent: p.launch.Parent}}
}

// Rename implements capture.Handler.
func (t *Tracker) Rename(thread capture.Thread, name string) {
	p := t.target(thread.PID)
	if t.gaps.open > 0 {
		name = ""
	}
	if thread.TID == thread.PID {
		p.name = name
	}
	th := p.thread(thread.TID)
	th.name, th.index = name, unlisted
}

// Exit implements capture.Handler.
func (t *Tracker) Exit(at uint64, thread capture.Thread) {
	t.latest = max(t.latest, at)
	t.target(thread.PID).thread(thread.TID).exitedAt = at
}
