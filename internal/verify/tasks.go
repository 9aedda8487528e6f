package verify

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// Each of a runtime's tasks, such as a goroutine, has a shadow stack of its own, which is put aside when
// a thread leaves it and taken up by whichever thread jumps back in. Calls on a thread's system stack or
// signal stack stand on top of the task's for as long as they are made on its behalf: until the thread
// lets the task go, or at once where the runtime says that it yields.

// A TaskTarget is a Target whose program may have tasks.
type TaskTarget interface {
	// InHand returns the task of the thread of the last stop. The scheduler is nil if the program has none.
	InHand() (scheduler vm.Tasks, task vm.Held)
}

// taskKinds returns the kinds of code that runtimes run on stacks of their own making.
func taskKinds() (kinds []stack.Kind) {
	for _, runtime := range known.Runtimes {
		if scheduler, ok := runtime.(vm.Scheduler); ok {
			kinds = append(kinds, scheduler.TaskKind())
		}
	}
	return kinds
}

// parked is a task as it was when a thread last left its stack.
type parked struct {
	stack vm.Span
	top   *call
}

// noteTask reports whether the program has tasks.
func (c *checker) noteTask(t *thread) bool {
	target, ok := c.target.(TaskTarget)
	if !ok {
		return false
	}
	var now vm.Held
	c.scheduler, now = target.InHand()
	if before := t.task.Record; before != 0 && before != now.Record {
		t.top = t.without(c.parked[before].top)
	}
	t.task = now
	return c.scheduler != nil
}

// without returns a thread's calls once it has let go of the task that it left at a call.
func (t *thread) without(left *call) *call {
	for c := t.top; c.caller != nil; c = c.caller {
		if c.caller == left && c.callerHome.left {
			outermost := *c
			outermost.caller, outermost.callerHome = &call{sp: c.sp}, home{}
			return rebuilt(t.top, c, &outermost, func(*call) {})
		}
		if c.caller.older != nil { // the task's frames may have been among the unseen ones
			return rebuilt(t.top, c.caller, &call{sp: c.caller.sp, older: t.unseen()}, func(*call) {})
		}
	}
	return t.top
}

// rebuilt copies the calls from top up to end, changes each, and puts them on base.
func rebuilt(top, end, base *call, change func(*call)) *call {
	var calls []call
	for c := top; c != end; c = c.caller {
		calls = append(calls, *c)
	}
	for i := range slices.Backward(calls) {
		change(&calls[i])
		calls[i].caller, base = base, &calls[i]
	}
	return base
}

// switchTask notes a move off or onto a task's stack. It reports whether the shadow is then up to date.
func (c *checker) switchTask(t *thread, m move) (done bool) {
	own := t.task.Stack
	switch {
	case own.Contains(m.from.sp) && !own.Contains(m.to.sp) && t.replacesStackPointer(m.inst):
		c.parked[t.task.Record] = parked{own, t.top}
		if c.scheduler.Yields(m.from.pc) {
			t.start(m.to)
			return true
		}
	case m.inst.Flow == arch.Jump && m.inst.Indirect && own.Contains(m.to.sp) && t.home.left && !own.Contains(t.home.sp):
		c.enterTask(t, m.to)
		return true
	}
	return false
}

// enterTask follows the jump that starts a task, resumes it, or recovers from its panic.
func (c *checker) enterTask(t *thread, to position) {
	own, word := t.task.Stack, uint64(c.layout.WordSize)
	before := c.parked[t.task.Record]
	delete(c.parked, t.task.Record)
	if to.sp >= t.task.StartSP {
		ret, _ := c.readWord(to.sp)
		t.start(position{sp: to.sp + word})
		t.push(call{ret: ret, sp: to.sp + word, slot: to.sp})
		return
	}
	for left := before.movedTo(own); left != nil && left.caller != nil; left = left.caller {
		if left.sp == to.sp {
			t.resume(left)
			return
		}
	}
	t.join(to)
}

// movedTo returns the calls on the stack that the task has now: the runtime copies a stack to resize it.
func (p parked) movedTo(now vm.Span) *call {
	if p.stack.End == now.End {
		return p.top
	}
	return rebuilt(p.top, nil, nil, func(c *call) {
		for _, addr := range []*uint64{&c.sp, &c.slot, &c.callerHome.sp} {
			if p.stack.Contains(*addr) {
				*addr += now.End - p.stack.End
			}
		}
	})
}
