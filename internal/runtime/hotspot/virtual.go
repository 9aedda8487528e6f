package hotspot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

const (
	virtualThreadClass = "java/lang/VirtualThread"
	containersClass    = "jdk/internal/vm/ThreadContainers"
	trackingClass      = containersClass + "$RootContainer$TrackingRootContainer"
	countingClass      = containersClass + "$RootContainer$CountingRootContainer"
	entryMethod        = "jdk.internal.vm.Continuation.enterSpecial"
	yieldMethod        = "jdk.internal.vm.Continuation.doYield"
)

var stateNames = []string{
	"NEW", "STARTED", "RUNNABLE", "RUNNING", "PARKING", "PARKED", "PINNED", "TIMED_PARKING", "TIMED_PARKED", "TIMED_PINNED", "UNPARKED",
	"YIELDING", "YIELDED", "BLOCKING", "BLOCKED", "UNBLOCKED", "WAITING", "WAIT", "TIMED_WAITING", "TIMED_WAIT", "TERMINATED",
}

// MayHaveTasks implements vm.TaskWalker.
func (r *reader) MayHaveTasks() bool {
	return r.layout != nil && r.version != &jdk17 && (r.statics[entryReturnSymbol] == 0 || r.mem.Word(r.statics[entryReturnSymbol]) != 0)
}

// WalkTasks implements vm.TaskWalker. It finds the virtual threads as jcmd does, through their containers.
func (r *reader) WalkTasks(threads []vm.WalkedThread) ([]vm.WalkedTask, error) {
	if !r.MayHaveTasks() {
		return nil, nil
	}
	r.advance(codemap.Now)
	c := r.findContinuations()
	switch {
	case c == nil:
		return nil, errors.New("virtual threads are not shown: they can be read only on x86-64, and if libjvm.so has its symbol table")
	case c.isMoving():
		return nil, errors.New("virtual threads are not shown, since the collector was moving them; dump again")
	}
	classes := c.bootClasses(virtualThreadClass, containersClass, trackingClass, countingClass)
	if classes[virtualThreadClass] == nil || classes[containersClass] == nil {
		return nil, nil
	}
	const mostObjects = 1 << 24
	census := census{continuations: c, seen: map[uint64]bool{}, limit: mostObjects}
	census.addContainers(classes)
	states := map[uint32]string{}
	for _, name := range stateNames {
		if value := c.staticBytes(classes[virtualThreadClass], name); value != nil {
			states[uint32(vm.WordAt(value, 0))] = strings.ReplaceAll(strings.ToLower(name), "_", " ")
		}
	}
	carriers := c.carriersAmong(threads)
	var tasks []vm.WalkedTask
	for _, thread := range census.found {
		const isSuspended = 1 << 8
		state := states[uint32(vm.WordAt(c.bytesOf(thread, "state"), 0))&^isSuspended]
		if state != "new" && state != "terminated" {
			tasks = append(tasks, c.walkVirtual(thread, state, carriers))
		}
	}
	switch {
	case census.isCut:
		return tasks, errors.New("some virtual threads are not shown: with the records that lead to them, there are over 16,777,216")
	case census.unread > 0:
		return tasks, fmt.Errorf("%d of the records that lead to virtual threads cannot be read", census.unread)
	case classes[countingClass] != nil:
		return tasks, errors.New("with -Djdk.trackAllThreads=false, only the virtual threads of executors and scopes are shown")
	}
	return tasks, nil
}

// carriersAmong returns the threads by their java.lang.Thread.
func (c *continuations) carriersAmong(threads []vm.WalkedThread) map[uint64]*vm.WalkedThread {
	carriers := map[uint64]*vm.WalkedThread{}
	for i := range threads {
		if thread, ok := threads[i].Snapshot.Anchor(threadAnchor); ok {
			carriers[c.identity(c.threadObject(thread))] = &threads[i]
		}
	}
	return carriers
}

func (c *continuations) walkVirtual(thread uint64, state string, carriers map[uint64]*vm.WalkedThread) vm.WalkedTask {
	task := vm.WalkedTask{ID: vm.WordAt(c.bytesOf(thread, "tid"), 0), Name: c.text(c.follow(thread, "name")), State: state}
	continuation := c.follow(thread, "cont")
	if isMounted := byte(vm.WordAt(c.bytesOf(continuation, "mounted"), 0)) != 0; isMounted {
		task.Trace.End = stack.EndNoRule // it is between its carrier's stack and the heap
		if carrier := carriers[c.identity(c.follow(thread, "carrierThread"))]; carrier != nil {
			task.Carrier = carrier.TID
			task.Trace = c.ownPart(carrier.Trace)
		}
		return task
	}
	now := heapView{c.mem.Bytes, c.pointerIn}
	task.Trace.Locations, task.Trace.End = c.appendFrozen(nil, now, continuation)
	if task.Trace.End == 0 {
		task.Trace.End = stack.EndComplete
	}
	return task
}

// ownPart leaves out the carrier's frames.
func (c *continuations) ownPart(trace *stack.Trace) stack.Trace {
	for i, l := range slices.Backward(trace.Locations) {
		if symbols := l.Symbols(); l.Module == c.module && len(symbols) == 1 && symbols[0].Function == entryMethod {
			return stack.Trace{Locations: trace.Locations[:i], End: stack.EndComplete}
		}
	}
	if trace.End == stack.EndComplete {
		return stack.Trace{End: stack.EndNoRule}
	}
	return *trace
}
