package tracker

import (
	"cmp"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Sample implements capture.Handler.
func (t *Tracker) Sample(sample *capture.Sample) {
	now := sample.Snapshot.Time
	t.latest = max(t.latest, now)
	t.handled++
	if sample.Heap != nil && sample.PID == 0 {
		t.changeHeap(sample.Heap, uint64(sample.Value))
		return
	}
	if sample.Wake != nil && (sample.Wake.By != capture.WakerThread || sample.User == capture.UserGone) {
		t.wakeWithoutStack(sample)
		return
	}
	p := t.processes[sample.PID]
	if p == nil || !p.known {
		p = t.knownTarget(sample.PID, now)
	}
	p.activeAt = now
	if sample.PlanTag != capture.Untagged && sample.PlanTag != p.program {
		// What another program's plan has copied is true memory, but what it has made of that is not.
		sample.Snapshot.Anchors = nil
		sample.Snapshot.StackTop = 0
	}
	sample.Snapshot.Thread = sample.TID
	if sample.Last {
		t.finishQueue(p)
		p.thread(sample.TID).last = t.crew.own().walkLast(sample, p.space)
		return
	}
	if t.gaps.hold(now) {
		t.gaps.samples++
	} else if sample.User == capture.UserCaptured || sample.User == capture.UserX86 {
		t.catchUp(p, sample)
	}
	if sample.Wake != nil {
		t.noteWake(sample, t.crew.own().walk(sample, p.space))
		return
	}
	t.readLaunch(sample.PID, p)
	if t.mayWait(p, sample) {
		t.enqueue(p, sample)
		return
	}
	t.finishQueue(p)
	trace, doing := p.walk(t.crew.own(), sample)
	t.addWalked(p, sample, trace, doing)
}

// doing is what a thread's runtime says of it at a sample.
type doing struct {
	ownName string
	labels  labels.Set
}

// walk changes nothing but the process's own state.
func (p *target) walk(with *walkers, sample *capture.Sample) (*stack.Trace, doing) {
	th := p.thread(sample.TID)
	trace := with.walk(sample, p.space)
	if sample.User == capture.UserGone && th.last != nil {
		trace.Locations = append(trace.Locations, th.last.Locations...)
		trace.End = th.last.End
	}
	if sample.User != capture.UserCaptured {
		return trace, doing{ownName: th.ownName}
	}
	th.askForName(p.space, sample.Snapshot.Time)
	return trace, doing{th.ownName, p.space.Labels(&sample.Snapshot)}
}

func (t *Tracker) addWalked(p *target, sample *capture.Sample, trace *stack.Trace, doing doing) {
	th, now := p.thread(sample.TID), sample.Snapshot.Time
	walked := profile.Sample{Stack: t.stacks.intern(sample, trace), Labels: doing.labels, Count: 1, Value: sample.Value}
	if t.options.Waits {
		walked.Labels = clearOfCause(walked.Labels)
	}
	if name := cmp.Or(doing.ownName, th.name); th.index == unlisted || name != th.listedAs {
		th.index = t.listThread(sample.Thread, name, p)
		th.listedAs = name
	}
	walked.Thread = th.index
	switch {
	case sample.Heap != nil:
		t.allocate(sample.Heap, walked, trace)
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
	_, inCode := p.space.Map.Lookup(sample.Snapshot.Regs.PC.Addr(), now)
	p.inExec = p.inExec && len(sample.Kernel) > 0 && (!inCode || len(sample.Snapshot.Regions) == 0)
	if p.inExec {
		sample.User = capture.UserGone // the registers are still those of the old program
	} else if !inCode && now > p.rereadAt+history {
		// The kernel does not report mremap. If the process is gone, the stack is marked.
		_ = t.Adopt(sample.PID, now)
	}
	t.passOnPlan(sample.PID, p)
}
