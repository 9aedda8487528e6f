package dump

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	sampleInterval = 100 * time.Millisecond
	// settling is for threads to go back to the sleep that a halt has interrupted.
	settling = 10 * time.Millisecond
	// A thread that sleeps at times is busy if it runs for one part in this many.
	busyShare = 10
)

// A history is what some dumps have shown of one thread.
type history struct {
	registers []unwind.Registers // in each dump
	running   int                // dumps that found it so
	hasWoken  bool               // between two of them
	usedCPU   time.Duration      // between them
	lock      *dumped.Lock       // that it has waited for in all, or nil
}

// Samples takes some dumps of a running process, and returns the last with the progress of each thread.
func Samples(id, count int, options Options) (*dumped.Process, error) {
	unnamed := options
	unnamed.Modules.NoSymbols, unnamed.Modules.Warn = true, func(error) {}
	histories := map[int]*history{}
	for range count - 1 {
		now, err := take(id, unnamed)
		if err != nil {
			return nil, err
		}
		record(histories, now)
		watchSleepers(histories, now.Threads)
	}
	last, err := take(id, options)
	if err != nil {
		return nil, err
	}
	record(histories, last)
	last.Samples = count
	deadlocked := slices.Concat(last.Deadlocks...)
	for i := range last.Threads {
		thread := &last.Threads[i]
		switch h := histories[thread.ID]; {
		case len(h.registers) < count:
		case h.lock != nil && slices.Contains(deadlocked, thread.ID), h.isStuck(histories):
			thread.Progress = dumped.Stuck
		case h.hasWoken && h.usedCPU < time.Duration(count-1)*sampleInterval/busyShare:
			thread.Progress = dumped.Waking
		case h.running == count && h.repeatsItself():
			thread.Progress = dumped.Spinning
		default:
			thread.Progress = dumped.Busy
		}
	}
	return last.Process, nil
}

func record(histories map[int]*history, now instant) {
	for i, thread := range now.Threads {
		h := histories[thread.ID]
		if h == nil {
			h = &history{lock: thread.WaitsFor}
			histories[thread.ID] = h
		}
		h.registers = append(h.registers, now.stopped[i].Snapshot.Regs)
		if thread.State == (procfs.Status{State: 'R'}).StateName() {
			h.running++
		}
		if lock := thread.WaitsFor; lock == nil || h.lock == nil || lock.Kind != h.lock.Kind || lock.Owner != h.lock.Owner {
			h.lock = nil
		}
	}
}

// watchSleepers takes an interval. It counts only between halts, since those wake threads too.
func watchSleepers(histories map[int]*history, threads []dumped.Thread) {
	time.Sleep(settling)
	expected := make([]int, len(threads))
	for i, thread := range threads {
		status, _ := procfs.ReadStatus(thread.ID) // a thread that has ended is in no later dump
		histories[thread.ID].usedCPU -= procfs.RunTime(thread.ID)
		expected[i], _ = procfs.Sleeps(thread.ID)
		if status.State == 'R' { // it may still be on its way back
			expected[i]++
		}
	}
	time.Sleep(sampleInterval - settling)
	for i, thread := range threads {
		histories[thread.ID].usedCPU += procfs.RunTime(thread.ID)
		if sleeps, _ := procfs.Sleeps(thread.ID); sleeps > expected[i] {
			histories[thread.ID].hasWoken = true
		}
	}
}

// neverRan allows for a thread that a dump has found still waiting for a CPU, to go back to sleep after the last.
func (h *history) neverRan() bool {
	return !h.hasWoken && 2*h.running < len(h.registers) && h.usedCPU < time.Millisecond*time.Duration(len(h.registers))
}

// isStuck allows for runtimes whose waiters wake now and then, only to look at their lock.
func (h *history) isStuck(histories map[int]*history) bool {
	if h.lock != nil && !h.lock.IsTimed {
		if owner := histories[h.lock.Owner]; owner != nil && owner.neverRan() {
			return true
		}
	}
	return h.neverRan()
}

// repeatsItself goes by the registers. Work leaves a count or a position in one, while a loop that
// only waits has a few states.
func (h *history) repeatsItself() bool {
	const mostStates = 3
	for reg := range unwind.Reg(unwind.NumRegs) {
		values := map[uint64]bool{}
		for i := range h.registers {
			if value, ok := h.registers[i].Get(reg); ok {
				values[value] = true
			}
		}
		if len(values) > min(mostStates, len(h.registers)-1) {
			return false
		}
	}
	return true
}
