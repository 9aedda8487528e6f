// Package tracker follows the processes that a source reports, walks their samples, and adds the
// stacks to a profile. It serves live recordings and saved ones alike.
package tracker

import (
	"cmp"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// Samples arrive out of order by microseconds, so nothing older than this is needed again.
const history = uint64(time.Second)

// A Host is where the processes are: on this machine now, or in a file that was saved earlier.
type Host interface {
	// NewSpace returns an empty address space.
	NewSpace(pid int) *process.Space
	// Opener opens the files that a thread had mapped at the given time.
	Opener(thread capture.Thread, at uint64) objfile.Opener
	// Reread replaces a space's mappings, from the given time on, with those that the process has
	// now, and returns the names of its threads. A host that cannot look changes nothing, and it leaves
	// out what was mapped after that time.
	Reread(pid int, space *process.Space, at uint64) (names map[int]string, err error)
}

// A PlanRunner is a source that can copy what a process's runtimes ask for.
type PlanRunner interface {
	// SetPlan replaces the plan of a process. An empty one means that it has none of its own. The tag
	// comes back as the PlanTag of each sample that the plan is run for.
	SetPlan(pid int, steps plan.Plan, tag uint32)
}

// Options says what a tracker works with.
type Options struct {
	Host    Host
	CPU     *unwind.CPU
	Builder *profile.Builder
	Kernel  *stack.Module // of all kernel frames
	Plans   PlanRunner    // may be nil
	Delay   time.Duration // how long a sample may wait, unless a runtime asks for less
	// EssentialPlansOnly is for a source to which a plan is dear: it gets none that a walk can do without.
	EssentialPlansOnly bool
	// Waits says that samples may be of waits, and Wakers that the source reports wakes.
	Waits, Wakers bool
	// CountsPreemption makes a wait for a CPU count like a wait for anything else.
	CountsPreemption bool
	// StackLimit, if not 0, is the most that the source copies of one stack.
	StackLimit int
	// Origin says what a process is part of, unless it has ended. It may be nil.
	Origin func(pid int) (profile.Origin, bool)
	// Launch says how a process with that name was started, and whether asking again is of no use. It may be nil.
	Launch func(pid int, name string) (launch profile.Launch, isFinal bool)
}

// A Tracker keeps the state of each sampled process. It implements capture.Handler.
type Tracker struct {
	options   Options
	stacks    stackBuilder
	processes map[int]*target
	// The time of the latest sample or exit, and that time when the past was last forgotten.
	latest, forgotten uint64
	maxDelay          time.Duration
	unfinishedWaits   uint64
	keepsIdle         bool
	gaps              gaps
	running           time.Duration
	lastProgram       uint32
	ledger            ledger
	caused            map[causedLabels]labels.Set
}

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
	queues   map[uint64][]*absences // the threads that wait on each futex

	launch     launch
	origin     profile.Origin
	originRead bool
}

type thread struct {
	name     string // the kernel's
	ownName  string // its language's, if it has one
	namedAt  uint64
	index    int32 // in the profile, or unlisted
	exitedAt uint64
	absences absences
	last     *stack.Trace // nil unless it is ending, and the source has copied its stack
}

const unlisted = -1

// askForName follows a walk of the thread.
func (th *thread) askForName(space *process.Space, now uint64) {
	const holdsFor = uint64(250 * time.Millisecond)
	if th.ownName != "" && now < th.namedAt+holdsFor {
		return
	}
	name, ok := space.ThreadName()
	th.namedAt = now
	if ok && name != th.ownName {
		th.ownName = name
		th.index = unlisted
	}
}

// New returns a tracker that knows no process yet.
func New(options Options) *Tracker {
	stacks := stackBuilder{walker: unwind.NewWalker(options.CPU), builder: options.Builder, kernel: options.Kernel, limit: uint64(options.StackLimit)}
	stacks.chains = chain.NewChecker(options.CPU, stacks.walker)
	return &Tracker{options: options, stacks: stacks, processes: map[int]*target{}, maxDelay: options.Delay, ledger: newLedger(), caused: map[causedLabels]labels.Set{}}
}

// MaxDelay returns how long a sample may wait: some runtimes soon move what its frames point to.
func (t *Tracker) MaxDelay() time.Duration { return t.maxDelay }

// Counts returns how many samples have been added, and how many of their stacks are complete.
func (t *Tracker) Counts() (samples, complete uint64) { return t.stacks.samples, t.stacks.complete }

// Running returns the sum of a timer's samples so far.
func (t *Tracker) Running() time.Duration { return t.running }

// Cuts returns how many stacks have ended as memory-missing, by their cause.
func (t *Tracker) Cuts() Cuts { return t.stacks.cuts }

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

// Plan returns what the runtimes of a process want copied with a sample.
func (t *Tracker) Plan(pid int) plan.Plan { return t.target(pid).space.Plan().Steps }

func (t *Tracker) target(pid int) *target {
	p := t.processes[pid]
	if p == nil {
		p = &target{space: t.options.Host.NewSpace(pid), threads: map[int]*thread{}, activeAt: t.latest, program: t.newProgram()}
		t.processes[pid] = p
	}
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
	t.maxDelay = p.space.MaxDelay(t.maxDelay)
	return err
}

// Sample implements capture.Handler.
func (t *Tracker) Sample(sample *capture.Sample) {
	now := sample.Snapshot.Time
	t.latest = max(t.latest, now)
	if sample.Heap != nil && sample.PID == 0 {
		t.changeHeap(sample.Heap, uint64(sample.Value))
		return
	}
	if sample.Wake != nil && (sample.Wake.By != capture.WakerThread || sample.User == capture.UserGone) {
		t.wakeWithoutStack(sample)
		return
	}
	p := t.knownTarget(sample.PID, now)
	if sample.PlanTag != capture.Untagged && sample.PlanTag != p.program {
		// What another program's plan has copied is true memory, but what it has made of that is not.
		sample.Snapshot.Anchors = nil
		sample.Snapshot.StackTop = 0
	}
	sample.Snapshot.Thread = sample.TID
	if sample.Last {
		p.thread(sample.TID).last = t.stacks.walkLast(sample, p.space)
		return
	}
	if t.gaps.hold(now) {
		t.gaps.samples++
	} else if sample.User == capture.UserCaptured || sample.User == capture.UserX86 {
		t.catchUp(p, sample)
	}
	if sample.Wake != nil {
		t.stacks.walkUser(sample, p.space)
		t.noteWake(sample)
		return
	}
	th := p.thread(sample.TID)
	walked := profile.Sample{Stack: t.stacks.walk(sample, p.space, th.last), Count: 1, Value: sample.Value}
	if sample.User == capture.UserCaptured {
		th.askForName(p.space, now)
		walked.Labels = p.space.Labels(&sample.Snapshot)
	}
	if t.options.Waits {
		walked.Labels = clearOfCause(walked.Labels)
	}
	if th.index == unlisted {
		name := cmp.Or(th.ownName, th.name)
		th.index = t.listThread(sample.Thread, name, p)
	}
	t.readLaunch(sample.PID, p)
	walked.Thread = th.index
	switch {
	case sample.Heap != nil:
		t.allocate(sample.Heap, walked)
	case sample.Leaving:
		t.depart(p, th, departure{
			time: now, sample: walked, cause: p.firstCause(sample.Awaited), futex: sample.Awaited.Futex, isShared: sample.Awaited.SharedValue != 0,
		})
	default:
		t.running += time.Duration(sample.Value)
		t.stacks.add(now, walked)
	}
}

// catchUp makes a process's mappings agree with a sample of its registers, where no record would.
func (t *Tracker) catchUp(p *target, sample *capture.Sample) {
	now := sample.Snapshot.Time
	if now < p.execAt { // it was overtaken by the record of the exec
		return
	}
	_, inCode := p.space.Lookup(sample.Snapshot.Regs.PC.Addr(), now)
	p.inExec = p.inExec && len(sample.Kernel) > 0 && (!inCode || len(sample.Snapshot.Regions) == 0)
	if p.inExec {
		sample.User = capture.UserGone // the registers are still those of the old program
	} else if !inCode && now > p.rereadAt+history {
		// The kernel does not report mremap. If the process is gone, the stack is marked.
		_ = t.Adopt(sample.PID, now)
	}
	t.passOnPlan(sample.PID, p)
}

// passOnPlan tells the source what to copy of a process, as soon as that can be known.
func (t *Tracker) passOnPlan(pid int, p *target) {
	if t.options.Plans == nil {
		return
	}
	latest := p.space.Plan()
	if t.options.EssentialPlansOnly && !latest.Essential {
		latest.Steps = nil
	}
	if latest.Version != p.planned.Version && len(latest.Steps)+len(p.planned.Steps) > 0 {
		t.options.Plans.SetPlan(pid, latest.Steps, p.program)
	}
	p.planned = latest
}

// endProgram lets go of what belongs to the program that a process has been running.
func (t *Tracker) endProgram(pid int, at uint64) {
	t.forgetCode(pid, at)
	clear(t.target(pid).threads)
	clear(t.target(pid).queues)
}

func (t *Tracker) forgetCode(pid int, at uint64) {
	p := t.target(pid)
	p.space.Clear(at)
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
	t.maxDelay = p.space.MaxDelay(t.maxDelay)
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

// ForgetPast frees old mappings, and threads and processes that have ended.
func (t *Tracker) ForgetPast() {
	if t.latest < t.forgotten+history {
		return
	}
	before := t.forgotten
	t.forgotten, t.maxDelay = t.latest, t.options.Delay
	for pid, p := range t.processes {
		p.space.Forget(before)
		for tid, th := range p.threads {
			th.absences.forget(before)
			if th.exitedAt != 0 && th.exitedAt < before {
				th.absences.dequeue()
				delete(p.threads, tid)
			}
		}
		if len(p.threads) == 0 {
			t.Drop(pid, before)
		}
		t.maxDelay = p.space.MaxDelay(t.maxDelay)
	}
}
