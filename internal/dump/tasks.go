package dump

import (
	"cmp"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A task is a stack that a runtime schedules, at the instant of a dump.
type task struct {
	vm.Task
	scheduler vm.Tasks
	regions   []unwind.Region // that hold its stack; for the source to fill in
}

// findSchedulers reads what does not change as the program runs.
func (t *target) findSchedulers(space *process.Space) {
	t.taskWalkers = space.TaskWalkers()
	for _, scheduler := range space.Tasks() {
		if err := scheduler.PrepareTasks(); err != nil {
			t.Notes = append(t.Notes, err.Error())
		} else {
			t.schedulers = append(t.schedulers, scheduler)
		}
	}
}

// readTasks needs the program to stand still, and the threads to have what its plan copies.
func (t *target) readTasks() {
	for _, scheduler := range t.schedulers {
		found, err := scheduler.Tasks(t.stopped)
		if err != nil {
			t.Notes = append(t.Notes, err.Error())
		}
		t.tasks = slices.Grow(t.tasks, len(found))
		for i := range found {
			t.tasks = append(t.tasks, task{Task: found[i], scheduler: scheduler})
		}
	}
}

// mayHaveTasks reports whether a thread that woke during the dump could change them.
func (t *target) mayHaveTasks() bool {
	return len(t.schedulers) > 0 || slices.ContainsFunc(t.taskWalkers, vm.TaskWalker.MayHaveTasks)
}

// walkOwnTasks needs the program to stand still.
func (t *target) walkOwnTasks() {
	if len(t.taskWalkers) == 0 {
		return
	}
	t.walk()
	threads := make([]vm.WalkedThread, len(t.stopped))
	for i := range t.stopped {
		threads[i] = vm.WalkedThread{Stopped: &t.stopped[i], Trace: &t.traces[i]}
	}
	for _, walker := range t.taskWalkers {
		found, err := walker.WalkTasks(threads)
		if err != nil {
			t.Notes = append(t.Notes, err.Error())
		}
		slices.SortStableFunc(found, func(a, b vm.WalkedTask) int { return cmp.Compare(a.ID, b.ID) })
		t.walkedTasks = append(t.walkedTasks, found...)
	}
}

func (t *target) resolveTasks(names *namer, filter stack.Filter) []dumped.Thread {
	if len(t.schedulers) == 0 {
		return nil
	}
	traces := map[*capture.Stopped]*stack.Trace{}
	for i := range t.stopped {
		traces[&t.stopped[i]] = &t.traces[i]
	}
	result := make([]dumped.Thread, len(t.tasks))
	var scratch stack.Trace
	for i := range t.tasks {
		task := &t.tasks[i]
		result[i] = dumped.Thread{ID: int(task.ID), State: task.State, Creator: t.frameAt(task.Creator, names)}
		if task.Lock != nil {
			result[i].WaitsFor = describeLock(task.Lock)
		}
		if 0 < task.WaitingSince && task.WaitingSince < t.now {
			result[i].Wait = time.Duration(t.now - task.WaitingSince)
		}
		if task.Thread != nil {
			result[i].Carrier = task.Thread.TID
		}
		trace := traces[task.Thread]
		if trace == nil || !task.scheduler.IsOwn(&task.Task, trace) {
			trace = &scratch
			t.walkTask(task, trace)
		}
		result[i].Stack = filter.Apply(names.expand(*trace))
	}
	slices.SortFunc(result, func(a, b dumped.Thread) int { return cmp.Compare(a.ID, b.ID) })
	return result
}

// walkTask walks from where a task was left.
func (t *target) walkTask(task *task, trace *stack.Trace) {
	if _, ok := task.Regs.Get(t.cpu.Layout().SP); !ok {
		*trace = stack.Trace{End: stack.EndMemoryMissing}
		return
	}
	snapshot := unwind.Snapshot{Time: t.stopped[0].Snapshot.Time, Regs: task.Regs, Regions: task.regions, StackTop: task.Stack.High}
	if task.Host != nil {
		snapshot.Anchors = task.Host.Snapshot.Anchors
		snapshot.Regions = slices.Concat(task.regions, task.Records, task.Host.Snapshot.Regions)
	}
	t.walker.Walk(t.space, &snapshot, trace)
}

// frameAt names a location that lacks its module, or returns nil.
func (t *target) frameAt(at *stack.Location, names *namer) *stack.Frame {
	if at == nil {
		return nil
	}
	code, ok := t.space.Lookup(at.PC.Lookup(), t.stopped[0].Snapshot.Time)
	if !ok {
		return nil
	}
	location := *at
	location.Module, location.Bias = code.Code.Module(), code.Bias
	frame := &names.expand(stack.Trace{Locations: []stack.Location{location}}).Frames[0]
	frame.Inlined = false
	return frame
}
