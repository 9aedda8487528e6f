package golang

import (
	"errors"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxGoroutines = 1 << 22

// A Stack is one of the runtime's stacks.
type Stack struct {
	Low, High uint64
	SP        uint64 // where it was left, or 0
}

// Holds reports whether addr is on the stack.
func (s Stack) Holds(addr uint64) bool { return s.Low <= addr && addr < s.High }

// A Thread is the runtime's view of one of the system's threads.
type Thread struct {
	M       uint64          // for a snapshot's RuntimeThread
	Records []unwind.Region // what a walk reads to cross between the stacks
	// Stacks are those that it may be using. One that a C library made has no bounds.
	Stacks []Stack
}

// Thread returns nothing for a thread that is not running Go.
func (r *Runtime) Thread(regs *unwind.Registers, threadPointer uint64) (t Thread) {
	var running uint64
	if threadPointer != 0 && r.gOffset != 0 {
		running = r.memory.word(threadPointer + uint64(r.gOffset))
	} else if reg := r.binary.dialect.conventions().g; reg != 0 {
		running, _ = regs.Get(reg)
	}
	addr := r.memory.word(running + r.g.m)
	m := r.memory.bytes(addr, r.m.size)
	if m == nil || r.memory.word(vm.WordAt(m, mG0)+r.g.m) != addr {
		return t
	}
	t.M, t.Records = addr, []unwind.Region{{Addr: addr, Data: m}}
	for _, field := range []uint64{r.m.curg, mG0, r.m.gsignal} {
		g := r.memory.bytes(vm.WordAt(m, field), r.g.size)
		if g == nil {
			continue
		}
		s := Stack{Low: vm.WordAt(g, 0), High: vm.WordAt(g, gStackHigh), SP: vm.WordAt(g, gSchedSP)}
		if sp := vm.WordAt(m, r.m.vdsoSP); s.Holds(sp) {
			s.SP = sp
		}
		// The runtime keeps the storage of a thread that it has made itself inside the m, or has none.
		if field == mG0 && threadPointer != 0 && threadPointer-addr >= r.m.size {
			s.Low, s.High = 0, 0
		}
		t.Records, t.Stacks = append(t.Records, unwind.Region{Addr: vm.WordAt(m, field), Data: g}), append(t.Stacks, s)
	}
	return t
}

// Current returns the address of the goroutine that an x86-64 thread has in hand, and its stack's
// bounds, whichever stack the thread is on. The address is 0 if there is none.
func (r *Runtime) Current(threadPointer uint64) (g uint64, s Stack) {
	running := r.memory.word(threadPointer + uint64(r.gOffset))
	g = r.memory.word(r.memory.word(running+r.g.m) + r.m.curg)
	bounds := r.memory.bytes(g, gStackHigh+8)
	return g, Stack{Low: vm.WordAt(bounds, 0), High: vm.WordAt(bounds, gStackHigh)}
}

// A Goroutine is what the runtime records of one.
type Goroutine struct {
	ID           uint64
	State        string // as in the runtime's own tracebacks
	WaitingSince int64  // on the monotonic clock; 0 until a garbage collection has seen it wait
	Creator      uint64 // the return address of its go statement, or 0
	// M is the thread that runs it. LockedM is the one that it is tied to, as by a call from C.
	M, LockedM uint64
	// Stack.SP and PC are where it last stopped running Go code. They are stale while it runs.
	Stack   Stack
	PC      stack.PC
	Running bool
	// Record is the start of the runtime's record, which a walk out of C reads.
	Record unwind.Region
	link   uint64
}

const (
	statusIdle, statusRunning, statusWaiting, statusDead, statusLeaked, statusDeadExtra = 0, 2, 4, 6, 10, 11
	statusScanBit                                                                       = 0x1000
)

var statusNames = map[uint32]string{
	1: "runnable", statusRunning: "running", 3: "syscall", statusWaiting: "waiting", 8: "copystack", 9: "preempted", statusLeaked: "leaked",
}

// Goroutines lists the live goroutines. With an error, it still returns those that it could read.
func (r *Runtime) Goroutines() ([]Goroutine, error) {
	header := r.memory.bytes(r.allgs, 16)
	count := vm.WordAt(header, 8)
	pointers := r.memory.bytes(vm.WordAt(header, 0), 8*min(count, maxGoroutines))
	if header == nil || count > 0 && pointers == nil {
		return nil, errors.New("the list of goroutines cannot be read")
	}
	var goroutines []Goroutine
	reasons, record := map[byte]string{}, make([]byte, r.g.size)
	for pointer := range slices.Chunk(pointers, 8) {
		addr := vm.WordAt(pointer, 0)
		if _, err := r.memory.ReadAt(record, int64(addr)); err != nil && addr != 0 { // 0 is being appended
			continue
		}
		count--
		status := uint32(vm.WordAt(record, r.g.status)) &^ statusScanBit
		if addr == 0 || status == statusIdle || status == statusDead || status == statusDeadExtra {
			continue
		}
		g := r.goroutine(record, status)
		if g.LockedM != 0 {
			g.Record = unwind.Region{Addr: addr, Data: slices.Clone(record[:gSchedSP])}
		}
		if reason := record[r.g.waitReason]; (status == statusWaiting || status == statusLeaked) && reason != 0 && r.reasons != 0 {
			if reasons[reason] == "" {
				reasons[reason] = r.memory.text(r.reasons + 16*uint64(reason))
			}
			if g.State = reasons[reason]; status == statusLeaked {
				g.State += " (leaked)"
			}
		}
		goroutines = append(goroutines, g)
	}
	if count > 0 {
		return goroutines, fmt.Errorf("the records of %d goroutines cannot be read", count)
	}
	return goroutines, nil
}

func (r *Runtime) goroutine(record []byte, status uint32) Goroutine {
	g := Goroutine{
		ID: vm.WordAt(record, r.g.id), State: statusNames[status], Running: status == statusRunning,
		M: vm.WordAt(record, r.g.m), LockedM: vm.WordAt(record, r.g.lockedM),
		Stack: Stack{Low: vm.WordAt(record, 0), High: vm.WordAt(record, gStackHigh), SP: vm.WordAt(record, gSchedSP)},
		PC:    stack.ReturnAddress(vm.WordAt(record, gSchedPC)),
	}
	g.link = vm.WordAt(record, gSchedLink(r.m.curg))
	if sp := vm.WordAt(record, r.g.syscallSP); sp != 0 {
		g.Stack.SP, g.PC = sp, stack.ReturnAddress(vm.WordAt(record, r.g.syscallPC))
	}
	if !g.Running {
		g.WaitingSince = int64(vm.WordAt(record, r.g.waitSince))
	}
	if g.ID != 1 { // no go statement starts the main goroutine
		g.Creator = vm.WordAt(record, r.g.creator)
	}
	return g
}

// Registers returns what a walk of a goroutine that no thread runs starts from.
func (r *Runtime) Registers(g *Goroutine) unwind.Registers {
	regs := unwind.Registers{PC: g.PC}
	if f, ok := r.binary.Table.FuncAt(g.PC.Addr() - r.bias); ok && f.Entry == g.PC.Addr()-r.bias {
		regs.PC = stack.ExactPC(g.PC.Addr()) // it has not run yet
	}
	if regs.Set(r.binary.cpu.SP, g.Stack.SP); r.binary.hasLink && g.link != 0 {
		regs.Set(r.binary.link, g.link)
	}
	return regs
}

// InScheduler reports whether a thread's trace is the scheduler's own, with no goroutine's frames.
func (r *Runtime) InScheduler(trace *stack.Trace) bool {
	if trace.End != stack.EndComplete {
		return false
	}
	isIn := func(l stack.Location, function string) bool {
		f, ok := r.binary.Table.FuncAt(l.PC.Lookup() - r.bias)
		return ok && f.Name() == function
	}
	root := trace.Locations[len(trace.Locations)-1]
	return isIn(root, "runtime.mcall") || isIn(root, "runtime.morestack") ||
		slices.ContainsFunc(trace.Locations, func(l stack.Location) bool { return isIn(l, "runtime.mstart") })
}
