package ptrace

import (
	"errors"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/stack"
)

// A sleeper is a thread that was read where it sleeps, since a halt would end its call.
type sleeper struct {
	thread capture.Stopped
	call   procfs.Syscall
	sleeps int // how often it had gone to sleep
}

// undisturbed reports whether the thread has not run since sleeps was read.
func (s *sleeper) undisturbed() bool {
	// A thread that has woken is either running still, or has gone to sleep once more.
	call, err := procfs.ReadSyscall(s.thread.TID)
	if err != nil || call.SP != s.call.SP || call.PC != s.call.PC || !slices.Equal(call.Arguments, s.call.Arguments) {
		return false
	}
	sleeps, err := procfs.Sleeps(s.thread.TID)
	return err == nil && sleeps == s.sleeps
}

// survey decides for each thread whether it is left asleep, and else whether its call may be restarted.
// It reports whether it has read any stack, which is slow the first time.
func (t *tracer) survey(tids []int) (slow bool) {
	for _, tid := range tids {
		if s := t.asleep[tid]; s != nil && s.undisturbed() {
			continue
		}
		delete(t.asleep, tid)
		call, err := procfs.ReadSyscall(tid)
		if err != nil {
			t.restartable[tid] = errors.Is(err, procfs.ErrRunning)
			continue
		}
		fragile, timed := classify(t.machine, tid, call)
		// A restart begins the timeout anew, which is harmless only if the wait has just begun.
		t.restartable[tid] = !timed
		if fragile && t.before[tid].State != 'T' {
			slow = true
			t.leaveAsleep(tid, call)
		}
	}
	return slow
}

// leaveAsleep makes a thread a sleeper, if its stack can be had that way.
func (t *tracer) leaveAsleep(tid int, call procfs.Syscall) {
	sleeps, err := procfs.Sleeps(tid)
	if err != nil {
		return
	}
	s := &sleeper{call: call, sleeps: sleeps, thread: t.named(tid)}
	t.setKnownRegisters(&s.thread, call)
	enough := t.reader.ReadSleeper(&s.thread, false)
	if !enough && (!canRestart || !t.restartable[tid]) {
		known := s.thread.Call
		s.thread = t.named(tid)
		enough = t.peeker.Read(t.machine, &s.thread)
		s.thread.Call = known
		enough = enough && t.reader.ReadSleeper(&s.thread, true)
	}
	if !s.undisturbed() {
		t.restartable[tid] = true
	} else if enough {
		s.thread.State = procfs.Status{State: 'S'}.StateName()
		t.asleep[tid] = s
	}
}

// setKnownRegisters gives a thread the few registers that the kernel shows while it sleeps.
func (t *tracer) setKnownRegisters(thread *capture.Stopped, call procfs.Syscall) {
	regs := &thread.Snapshot.Regs
	for i, value := range call.Arguments[:min(len(call.Arguments), len(t.machine.SyscallArguments))] {
		regs.Set(t.machine.SyscallArguments[i], value)
	}
	regs.Set(t.machine.CPU.Layout().SP, call.SP)
	regs.PC = stack.ExactPC(call.PC)
	thread.Call = capture.Syscall{IsWaiting: call.Number >= 0, Number: call.Number}
	copy(thread.Call.Arguments[:], call.Arguments)
}
