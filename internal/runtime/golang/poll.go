package golang

import (
	"bytes"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// PollTasks implements vm.Poller. A goroutine that waits has a stack that stands still, so one counts if
// its record and its stack are the same when they are read again.
func (r *instance) PollTasks(visit func(*vm.Waiting)) error {
	const mostCopied = 1 << 20
	if !r.prepared {
		if err := r.PrepareTasks(); err != nil {
			return err
		}
	}
	pointers, _, _ := r.listGoroutines() // the next poll tries again
	for pointer := range slices.Chunk(pointers, 8) {
		addr := vm.WordAt(pointer, 0)
		g := r.memory.bytes(addr, r.g.size)
		status := r.statusOf(g)
		isRunnable := status == statusRunnable || status == statusPreempted
		if !isRunnable && status != statusWaiting && status != statusLeaked {
			continue
		}
		task := r.task(unwind.Region{Addr: addr, Data: g}, status, nil)
		if r.isRuntimesOwn(vm.WordAt(g, r.g.entry), task.State) || !task.Stack.Holds(task.Stack.LeftAt) {
			continue
		}
		size := min(task.Stack.High-task.Stack.LeftAt, mostCopied)
		waiting := vm.Waiting{Group: "goroutines: " + task.State, IsRunnable: isRunnable}
		frames := r.memory.bytes(task.Stack.LeftAt, size)
		waiting.Snapshot = unwind.Snapshot{Regs: task.Regs, Regions: []unwind.Region{{Addr: task.Stack.LeftAt, Data: frames}}, StackTop: task.Stack.High}
		if set := vm.WordAt(g, uint64(r.labels.offset)); r.labels.offset != 0 && set != 0 {
			waiting.Labels = r.readLabels(set, r.memory.bytes)
		}
		if frames != nil && bytes.Equal(frames, r.memory.bytes(task.Stack.LeftAt, size)) && r.isUnchanged(addr, g) {
			visit(&waiting)
		}
	}
	return nil
}

func (r *instance) isUnchanged(addr uint64, before []byte) bool {
	now := r.memory.bytes(addr, r.g.size)
	isSame := func(offset uint64) bool { return vm.WordAt(now, offset) == vm.WordAt(before, offset) }
	isSameStatus := r.statusOf(now) == r.statusOf(before)
	return isSameStatus && isSame(gSchedSP) && isSame(gSchedPC) && isSame(r.g.id) && isSame(uint64(r.labels.offset))
}

// isRuntimesOwn takes where a goroutine has started. Go's own traces leave out the same ones.
func (r *instance) isRuntimesOwn(entry uint64, state string) bool {
	name, _, ok := r.functionAt(entry)
	if !ok {
		return false
	}
	switch name {
	case "runtime.main", "runtime.corostart":
		return false
	case "runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups": // they call the program's code
		return state == "finalizer wait" || state == "cleanup wait"
	}
	return strings.HasPrefix(name, "runtime.")
}
