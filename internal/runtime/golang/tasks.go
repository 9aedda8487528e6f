package golang

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxGoroutines = 1 << 22

const (
	statusIdle, statusRunning, statusWaiting, statusDead, statusLeaked, statusDeadExtra = 0, 2, 4, 6, 10, 11
	statusRunnable, statusPreempted                                                     = 1, 9
	statusScanBit                                                                       = 0x1000
)

var statusNames = map[uint32]string{
	statusRunnable: "runnable", statusRunning: "running", 3: "syscall", statusWaiting: "waiting", 8: "copystack",
	statusPreempted: "preempted", statusLeaked: "leaked",
}

// PrepareTasks implements vm.Tasks.
func (r *instance) PrepareTasks() error {
	r.sought = true
	err := mapped.Guard(func() {
		r.findGOffset()
		r.prepared = r.findLayouts() && r.findVariables()
	})
	if err == nil && !r.prepared {
		err = errors.New("the Go runtime's records are missing, or not laid out as in Go 1.18 to 1.26")
	}
	if err != nil {
		return fmt.Errorf("goroutines are not shown: %w", err)
	}
	return nil
}

// Tasks implements vm.Tasks.
func (r *instance) Tasks(threads []capture.Stopped) ([]vm.Task, error) {
	pointers, count, ok := r.listGoroutines()
	if !ok {
		return nil, errors.New("the list of goroutines cannot be read")
	}
	threadOf := threadsByM(threads)
	var tasks []vm.Task
	record := make([]byte, r.g.size)
	for pointer := range slices.Chunk(pointers, 8) {
		addr := vm.WordAt(pointer, 0)
		if _, err := r.memory.ReadAt(record, int64(addr)); err != nil && addr != 0 { // 0 is being appended
			continue
		}
		count--
		status := r.statusOf(record)
		if addr != 0 && status != statusIdle && status != statusDead && status != statusDeadExtra {
			tasks = append(tasks, r.task(unwind.Region{Addr: addr, Data: record}, status, threadOf))
		}
	}
	if count > 0 {
		return tasks, fmt.Errorf("the records of %d goroutines cannot be read", count)
	}
	return tasks, nil
}

// listGoroutines returns the addresses of the first maxGoroutines records, and how many there are in all.
func (r *instance) listGoroutines() (pointers []byte, count uint64, ok bool) {
	header := r.memory.bytes(r.allgs, 16)
	count = vm.WordAt(header, 8)
	pointers = r.memory.bytes(vm.WordAt(header, 0), 8*min(count, maxGoroutines))
	return pointers, count, header != nil && (count == 0 || pointers != nil)
}

func (r *instance) statusOf(g []byte) uint32 {
	return uint32(vm.WordAt(g, r.g.status)) &^ statusScanBit
}

func threadsByM(threads []capture.Stopped) map[uint64]*capture.Stopped {
	threadOf := map[uint64]*capture.Stopped{}
	for i := range threads {
		if m, ok := threads[i].Snapshot.Anchor(mAnchor); ok {
			threadOf[m] = &threads[i]
		}
	}
	return threadOf
}

// locksByState has the states of a goroutine that waits for a lock, from Go 1.20 on.
var locksByState = map[string]*vm.Lock{
	"sync.Mutex.Lock": {Kind: vm.Mutex}, "sync.RWMutex.Lock": {Kind: vm.RWLock}, "sync.RWMutex.RLock": {Kind: vm.RWLock},
}

func (r *instance) task(g unwind.Region, status uint32, threadOf map[uint64]*capture.Stopped) vm.Task {
	field := func(offset uint64) uint64 { return vm.WordAt(g.Data, offset) }
	task := vm.Task{
		ID: field(r.g.id), State: r.stateOf(status, g.Data[r.g.waitReason]),
		Thread: threadOf[field(r.g.m)], Host: threadOf[cmp.Or(field(r.g.m), field(r.g.lockedM))],
		Stack: plan.Stack{Low: field(0), High: field(gStackHigh), LeftAt: field(gSchedSP)},
	}
	task.Lock = locksByState[task.State]
	pc := field(gSchedPC)
	if sp := field(r.g.syscallSP); sp != 0 {
		task.Stack.LeftAt, pc = sp, field(r.g.syscallPC)
	}
	if status != statusRunning {
		task.WaitingSince = field(r.g.waitSince) // 0 until a garbage collection has seen it wait
	}
	if status != statusRunning || task.Thread != nil {
		task.Regs = r.registersAt(pc, task.Stack.LeftAt, field(gSchedLink(r.m.curg)))
	}
	if creator := field(r.g.creator); creator != 0 && task.ID != 1 { // no go statement starts the main goroutine
		task.Creator = &stack.Location{PC: stack.ReturnAddress(creator), Kind: stack.KindGo}
	}
	if field(r.g.lockedM) != 0 { // a walk out of C reads the start of the record
		task.Records = []unwind.Region{{Addr: g.Addr, Data: slices.Clone(g.Data[:gSchedSP])}}
	}
	return task
}

func (r *instance) stateOf(status uint32, reason byte) string {
	if status != statusWaiting && status != statusLeaked || reason == 0 || r.reasons == 0 {
		return statusNames[status]
	}
	if r.reasonNames[reason] == "" {
		r.reasonNames[reason] = r.memory.text(r.reasons + 16*uint64(reason))
	}
	if status == statusLeaked {
		return r.reasonNames[reason] + " (leaked)"
	}
	return r.reasonNames[reason]
}

func (r *instance) registersAt(pc, sp, link uint64) unwind.Registers {
	regs := unwind.Registers{PC: stack.ReturnAddress(pc)}
	if _, start, ok := r.functionAt(pc); ok && start == pc {
		regs.PC = stack.ExactPC(pc) // it has not run yet
	}
	regs.Set(r.program.cpu.SP, sp)
	if r.program.hasLink && link != 0 {
		regs.Set(r.program.link, link)
	}
	return regs
}

// IsOwn implements vm.Tasks.
func (r *instance) IsOwn(task *vm.Task, trace *stack.Trace) bool {
	if trace.End != stack.EndComplete {
		return task.State == statusNames[statusRunning]
	}
	root := trace.Locations[len(trace.Locations)-1].PC.Lookup()
	inScheduler := r.isIn(root, "runtime.mcall") || r.isIn(root, "runtime.morestack") ||
		slices.ContainsFunc(trace.Locations, func(l stack.Location) bool { return r.isIn(l.PC.Lookup(), "runtime.mstart") })
	return !inScheduler
}

// InHand implements vm.Tasks.
func (r *instance) InHand(regs *unwind.Registers, threadPointer uint64) (vm.Held, bool) {
	if !r.sought {
		_ = mapped.Guard(func() { r.findGOffset() }) // a file that is cut short has none
	}
	running, _ := regs.Get(r.program.dialect.conventions().g)
	if r.gOffset != 0 {
		running = r.memory.word(threadPointer + uint64(r.gOffset))
	}
	// The runtime's records may not be relocated until a thread has a g.
	if !r.sought && running != 0 {
		_ = r.PrepareTasks() // without it, the stacks are marked as cut
	}
	if !r.prepared {
		return vm.Held{}, false
	}
	g := r.memory.word(r.memory.word(running+r.g.m) + r.m.curg)
	bounds := r.memory.bytes(g, gStackHigh+8)
	own := vm.Span{Start: vm.WordAt(bounds, 0), End: vm.WordAt(bounds, gStackHigh)}
	const newStackSize = 5 * 8 // a return address, under four spare words
	return vm.Held{Record: g, Stack: own, StartSP: own.End - newStackSize}, true
}

// TaskKind implements vm.Scheduler.
func (Runtime) TaskKind() stack.Kind { return stack.KindGo }

// Yields implements vm.Tasks.
func (r *instance) Yields(pc uint64) bool { return r.isIn(pc, "runtime.mcall") }

func (r *instance) isIn(pc uint64, function string) bool {
	name, _, ok := r.functionAt(pc)
	return ok && name == function
}

// functionAt takes and gives the process's addresses. A file that has shrunk has no function.
func (r *instance) functionAt(pc uint64) (name string, start uint64, ok bool) {
	_ = mapped.Guard(func() {
		if f, found := r.program.table.FuncAt(pc - r.bias); found {
			name, start, ok = f.Name(), f.Entry+r.bias, true
		}
	})
	return name, start, ok
}

// unreadable is the instance on other CPUs.
type unreadable struct{}

func (unreadable) PrepareTasks() error {
	return errors.New("goroutines are not shown: they can be read only on x86-64 and arm64")
}

func (unreadable) Tasks([]capture.Stopped) ([]vm.Task, error)       { return nil, nil }
func (unreadable) IsOwn(*vm.Task, *stack.Trace) bool                { return false }
func (unreadable) InHand(*unwind.Registers, uint64) (vm.Held, bool) { return vm.Held{}, false }
func (unreadable) Yields(uint64) bool                               { return false }
