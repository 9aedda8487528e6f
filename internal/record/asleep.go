//go:build linux

package record

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// sampleSleepers gives a stack to each thread that was blocked before the recording began. It takes the
// processes, each with the time since which it is followed. No thread is halted, since that could end
// its system call.
func (r *Recorder) sampleSleepers(since map[int]uint64) {
	var peeker ptrace.Peeker
	defer peeker.Close()
	buffer := make([]byte, r.options.StackLimit)
	r.tracker.WatchRuntimes()
	for pid, at := range since {
		r.sampleSleepersOf(pid, at, &peeker, buffer)
	}
}

func (r *Recorder) sampleSleepersOf(pid int, at uint64, peeker *ptrace.Peeker, buffer []byte) {
	mappings, _, _ := procfs.Maps(pid) // a process that has ended has no sleepers
	tids, _ := procfs.Threads(pid)
	memory := procfs.Memory{PID: pid}
	defer memory.Close()
	for _, tid := range tids {
		call, err := procfs.ReadSyscall(tid)
		if err != nil {
			continue // it is running
		}
		i := slices.IndexFunc(mappings, func(m capture.Mapping) bool { return m.Start <= call.SP && call.SP < m.End })
		if i < 0 {
			continue
		}
		n, _ := memory.ReadAt(buffer[:min(mappings[i].End-call.SP, uint64(len(buffer)))], int64(call.SP))
		sample := capture.Sample{
			Thread:   capture.Thread{PID: pid, TID: tid},
			User:     userStateOf(mappings),
			Snapshot: unwind.Snapshot{Time: clock.Now(), Regions: []unwind.Region{{Addr: call.SP, Data: buffer[:n]}}},
		}
		if call.Number == unix.SYS_FUTEX && sample.User == capture.UserCaptured {
			sample.Awaited = awaitedFutex(call.Arguments)
		}
		thread, hasAll := r.readSleeper(peeker, tid, call)
		sample.Snapshot.Regs = thread.Snapshot.Regs
		if hasAll {
			copied := r.tracker.Plan(pid).Run(&thread.Snapshot.Regs, thread.ThreadPointer, &memory)
			if again, err := procfs.ReadSyscall(tid); err != nil || again.SP != call.SP || again.PC != call.PC {
				continue // it has woken, and is sampled when it next blocks
			}
			copied.AddTo(&sample.Snapshot)
		}
		if r.tracker.Asleep(&sample, at, causeInKernel(tid)) == stack.EndNoRule && !hasAll {
			r.caveat("some threads blocked before the recording, and end as no-rule for want of their registers, which only eBPF on Linux 6.1 or later " +
				"reads without disturbing them; run as root, or see them with \"truestack dump\"")
		}
	}
}

func awaitedFutex(arguments []uint64) capture.Awaited {
	const private = 128
	awaited := capture.Awaited{Kind: capture.AwaitedFutex, Futex: arguments[0]}
	if arguments[1]&private == 0 {
		awaited.SharedValue = uint32(arguments[2])
	}
	return awaited
}

func causeInKernel(tid int) wait.Cause {
	for _, function := range procfs.KernelFunctions(tid) {
		if cause, ok := wait.InKernel(function); ok {
			return cause
		}
	}
	return wait.Other
}

// readSleeper reports whether it has all the thread's registers. Without eBPF the kernel shows only two.
func (r *Recorder) readSleeper(peeker *ptrace.Peeker, tid int, call procfs.Syscall) (thread capture.Stopped, hasAll bool) {
	thread.TID = tid
	native, err := machine.Find(cpus.Native().Machine(), r.cpu.WordSize)
	if err == nil && peeker.Read(native, &thread) {
		sp, _ := thread.Snapshot.Regs.Get(r.cpu.SP)
		if sp == call.SP && thread.Snapshot.Regs.PC.Addr() == call.PC {
			return thread, true
		}
	}
	thread.Snapshot.Regs = unwind.Registers{PC: stack.ExactPC(call.PC)}
	thread.Snapshot.Regs.Set(r.cpu.SP, call.SP)
	return thread, false
}

// userStateOf tells a 32-bit process by its mappings, of which there is at least one.
func userStateOf(mappings []capture.Mapping) capture.UserState {
	switch {
	case mappings[len(mappings)-1].End > 1<<32:
		return capture.UserCaptured
	case runtime.GOARCH == "amd64":
		return capture.UserX86
	}
	return capture.UserForeign
}
