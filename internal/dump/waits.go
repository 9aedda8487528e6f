package dump

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// waits finds what each thread is blocked on. Little is copied while the process stands still, and
// it is explained later. The slices are in the order of the threads.
type waits struct {
	space   *process.Space
	calls   []machine.Call
	waiters []vm.Waiter
	own     []map[int]vm.Lock // of each runtime
	notes   []string
	ownIDs  map[int]int // that the process has for its threads, if they are not ours

	libraries map[*stack.Module][]vm.FutexLocks
	names     map[uint64]string
}

// read needs the process to stand still.
func (w *waits) read(m *machine.Machine, space *process.Space, threads []capture.Stopped) {
	*w = waits{space: space, calls: make([]machine.Call, len(threads)), waiters: make([]vm.Waiter, len(threads))}
	w.libraries = map[*stack.Module][]vm.FutexLocks{}
	memory := vm.Memory{ReaderAt: space.Memory()}
	copies := map[uint64]unwind.Region{}
	for i := range threads {
		w.calls[i] = m.CallOf(&threads[i], memory)
		futex := futexOf(&w.calls[i])
		if futex != nil {
			if _, copied := copies[futex.Address]; !copied {
				copies[futex.Address] = copyAround(&memory, futex.Address)
			}
			futex.Waiter, futex.Around = &threads[i], copies[futex.Address]
		}
		w.waiters[i] = vm.Waiter{Stopped: &threads[i], Futex: futex}
	}
	for _, runtime := range space.Locks() {
		found, err := runtime.Waits(w.waiters)
		if err != nil {
			w.notes = append(w.notes, err.Error())
		}
		w.own = append(w.own, found)
	}
}

// futexOf returns nil unless the call sleeps on a futex.
func futexOf(call *machine.Call) *vm.Futex {
	const (
		wait, lockPI, waitBitset, lockPI2 = 0, 6, 9, 13
		commandBits, private              = 0x7f, 0x80
	)
	operation := call.Arguments[1]
	command := operation & commandBits
	if call.Name != machine.Futex || !slices.Contains([]uint64{wait, lockPI, waitBitset, lockPI2}, command) {
		return nil
	}
	return &vm.Futex{
		Address: call.Arguments[0], Value: uint32(call.Arguments[2]), IsTimed: call.Arguments[3] != 0,
		IsBitset: command == waitBitset, InheritsPriority: command == lockPI || command == lockPI2, IsShared: operation&private == 0,
	}
}

// copyAround allows for a word at the very start of its mapping.
func copyAround(memory *vm.Memory, addr uint64) unwind.Region {
	start := addr - min(addr, vm.FutexReach)
	data := memory.Fill(make([]byte, 2*vm.FutexReach), start)
	if len(data) <= vm.FutexReach {
		start = max(start, addr&^(pageSize-1))
		data = memory.Fill(make([]byte, 2*vm.FutexReach), start)
	}
	return unwind.Region{Addr: start, Data: data}
}

// explain fills in a result whose threads have those traces.
func (w *waits) explain(traces []stack.Trace, result *dumped.Process) {
	w.names = map[uint64]string{}
	threads := vm.NewThreads(w.waiters, w.ownIDs)
	for i, waiter := range w.waiters {
		thread := &result.Threads[i]
		if call := &w.calls[i]; call.Name != "" {
			thread.Call = &dumped.Call{Name: call.Name, HasDescriptor: call.HasDescriptor, Descriptor: call.Descriptor}
		}
		if lock, ok := w.lockOf(waiter, traces[i].Locations, threads); ok {
			if lock.Name == "" && lock.Address != 0 {
				lock.Name = w.variableAt(lock.Address)
			}
			thread.WaitsFor = describeLock(&lock)
		}
	}
	result.Notes = append(result.Notes, w.notes...)
	result.Deadlocks = findCycles(result.Threads)
}

// lockOf prefers a language's own lock to the C library's that it is made of.
func (w *waits) lockOf(waiter vm.Waiter, frames []stack.Location, threads *vm.Threads) (vm.Lock, bool) {
	for _, found := range w.own {
		if lock, ok := found[waiter.TID]; ok {
			return lock, true
		}
	}
	if waiter.Futex == nil {
		return vm.Lock{}, false
	}
	module, addrs := innermostFrames(frames)
	for _, library := range w.librariesIn(module) {
		if lock, ok := library.LockOf(waiter.Futex, addrs, threads); ok {
			return lock, true
		}
	}
	return vm.Lock{Kind: vm.BareFutex, Address: waiter.Futex.Address, IsTimed: waiter.Futex.IsTimed}, true
}

// innermostFrames returns the file that made a system call, and the frames in it that led there.
func innermostFrames(frames []stack.Location) (module *stack.Module, addrs []uint64) {
	const deepest = 6 // a static program's own frames are in the same file
	if len(frames) > 0 && frames[0].Module != nil && frames[0].Module.Path == capture.VDSO {
		frames = frames[1:]
	}
	for i := range frames[:min(len(frames), deepest)] {
		frame := &frames[i]
		if frame.Module != frames[0].Module || frame.Kind == stack.KindSignal || frame.Via == stack.ViaGuess {
			break
		}
		module, addrs = frame.Module, append(addrs, frame.ModulePC().Lookup())
	}
	return module, addrs
}

func (w *waits) librariesIn(module *stack.Module) []vm.FutexLocks {
	if found, sought := w.libraries[module]; sought || module == nil {
		return found
	}
	var found []vm.FutexLocks
	if file, ok := objfile.ModuleOf(module); ok {
		// A file that has shrunk has no locks, and naming its frames says why.
		_ = mapped.Guard(func() {
			for _, library := range known.Libraries {
				if locks := library.Load(vm.File{CPU: file.CPU, ELF: file.File}); locks != nil {
					found = append(found, locks)
				}
			}
		})
	}
	w.libraries[module] = found
	return found
}

func (w *waits) variableAt(addr uint64) string {
	if name, sought := w.names[addr]; sought {
		return name
	}
	w.names[addr] = ""
	for code := range w.space.All() {
		module := code.Code.Module()
		if module == nil || addr-code.Bias-module.Base >= module.Size {
			continue
		}
		if file, ok := objfile.ModuleOf(module); ok && file.IsNamed() {
			w.names[addr] = file.Table().Variable(addr - code.Bias)
			break
		}
	}
	return w.names[addr]
}

func describeLock(lock *vm.Lock) *dumped.Lock {
	described := &dumped.Lock{Kind: string(lock.Kind), Address: lock.Address, Name: lock.Name, IsTimed: lock.IsTimed}
	switch {
	case lock.Owner != nil:
		described.Owner = lock.Owner.TID
	case !lock.RecordsOwner:
		described.NoOwner = dumped.NotRecorded
	case lock.IsHeld:
		described.NoOwner = dumped.NotAThread
	default:
		described.NoOwner = dumped.Changing
	}
	return described
}

// findCycles starts each with its lowest ID. A wait that will time out is no part of a deadlock.
func findCycles(threads []dumped.Thread) (cycles [][]int) {
	next := map[int]int{}
	for _, thread := range threads {
		if lock := thread.WaitsFor; lock != nil && lock.Owner != 0 && !lock.IsTimed {
			next[thread.ID] = lock.Owner
		}
	}
	for _, thread := range threads {
		var path []int
		at := thread.ID
		for owner, waits := next[at]; waits; owner, waits = next[at] {
			delete(next, at) // so each wait is followed once
			path, at = append(path, at), owner
		}
		if start := slices.Index(path, at); start >= 0 {
			cycle := path[start:]
			lowest := slices.Index(cycle, slices.Min(cycle))
			cycles = append(cycles, slices.Concat(cycle[lowest:], cycle[:lowest]))
		}
	}
	return cycles
}
