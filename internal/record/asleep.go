//go:build linux

package record

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// sampleSleepers gives a stack to each thread that was blocked before the recording began. Stopping
// such a thread could end its system call, so only its pc and stack pointer are known.
func (r *Recorder) sampleSleepers(pid int, at uint64) {
	mappings, _, _ := procfs.Maps(pid) // a process that has ended has no sleepers
	tids, _ := procfs.Threads(pid)
	memory := procfs.Memory{PID: pid}
	defer memory.Close()
	buffer := make([]byte, r.options.StackLimit)
	for _, tid := range tids {
		call, err := procfs.ReadSyscall(tid)
		if err != nil {
			continue // it is running
		}
		sp, pc := call.SP, call.PC
		i := slices.IndexFunc(mappings, func(m capture.Mapping) bool { return m.Start <= sp && sp < m.End })
		if i < 0 {
			continue
		}
		n, _ := memory.ReadAt(buffer[:min(mappings[i].End-sp, uint64(len(buffer)))], int64(sp))
		sample := capture.Sample{
			Thread:   capture.Thread{PID: pid, TID: tid},
			Snapshot: unwind.Snapshot{Time: at, Regions: []unwind.Region{{Addr: sp, Data: buffer[:n]}}},
		}
		sample.Snapshot.Regs.PC = stack.ExactPC(pc)
		sample.Snapshot.Regs.Set(r.cpu.SP, sp)
		r.tracker.Asleep(&sample)
	}
}
