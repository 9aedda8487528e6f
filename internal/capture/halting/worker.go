//go:build linux

package halting

import (
	"debug/elf"
	"errors"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// work samples one thread after another.
func (s *Sampler) work(halter *ptrace.Halter, first *thread) {
	askToBePrompt()
	for th := first; th != nil; th = <-s.jobs {
		err := s.sample(halter, th)
		isSpent := errors.Is(err, ptrace.ErrChanged)
		if err != nil && !isSpent && !procfs.IsGone(err) {
			s.refused(th.process, err)
		}
		th.busy.Store(false)
		if isSpent {
			return
		}
	}
}

// refused keeps quiet the first time: in an exec or an exit, a process can seem to be another user's.
func (s *Sampler) refused(p *process, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier := p.refusedAt.Swap(clock.Now())
	if earlier != never && !p.refusalNoted {
		p.refusalNoted = true
		s.noteRefusal(p.pid, err)
	}
}

func (s *Sampler) sample(halter *ptrace.Halter, th *thread) error {
	p := th.process
	// The ticker's look is too old by now: a thread that has gone to sleep must be left asleep.
	before, err := p.folder.Schedule(th.tid)
	if err != nil {
		return err
	}
	activity, err := p.folder.Activity(th.tid)
	wasPreempted := activity.Preemptions != th.preemptions
	th.preemptions = activity.Preemptions
	if err != nil || !activity.Runnable {
		return err
	}
	var copied *halted
	var readErr error
	err = halter.Halt(th.tid, func() {
		th.seen, readErr = p.folder.Schedule(th.tid)
		// One that needed a turn to stop was not on a CPU. Unless it had been put off one, it was only
		// waking up, and its time has gone elsewhere.
		wasOffCPU := th.seen.Turns != before.Turns
		wasAtWork := !wasOffCPU || wasPreempted
		if readErr == nil && wasAtWork && th.periodsOwed(s.options.Period) > 0 {
			copied, readErr = s.copyThread(th, wasOffCPU)
		}
	})
	if err != nil {
		return err
	}
	if readErr != nil {
		return readErr
	}
	p.refusedAt.Store(never)
	if copied != nil {
		s.tellName(th, copied.sample.Snapshot.Time)
		s.settle(th, copied)
	}
	return nil
}

// A halted is what one halt has found.
type halted struct {
	sample    capture.Sample
	isAtCall  bool // a system call
	wasOffCPU bool
}

// copyThread copies a halted thread.
func (s *Sampler) copyThread(th *thread, wasOffCPU bool) (*halted, error) {
	p := th.process
	seen, err := s.refresh(p, th.tid)
	if err != nil {
		return nil, err
	}
	if th.program != seen.program {
		if th.program != 0 { // its time was the earlier program's, or even another thread's
			th.settleUpTo(th.seen.Ran - s.options.Period)
		}
		th.program, th.isTold = seen.program, false
	}
	stopped := capture.Stopped{TID: th.tid}
	cpu, state := readRegisters(&stopped)
	planned := s.planOf(p.pid)
	stopped.Snapshot.Time = clock.Now()
	isAtCall := false
	if cpu != nil {
		isAtCall = cpu.IsAtCall(stopped.Snapshot.Regs.PC.Addr(), ptrace.Memory(th.tid))
		copier := ptrace.StackCopier{
			Memory: ptrace.Memory(th.tid), Machine: cpu, Mappings: seen.mappings, Plan: planned.steps, Limit: uint64(s.options.StackLimit),
		}
		copier.CopyThread(&stopped)
	}
	if state == capture.UserX86 {
		i386.ToWide(&stopped.Snapshot.Regs)
	}
	sample := capture.Sample{Thread: capture.Thread{PID: p.pid, TID: th.tid}, PlanTag: planned.tag, User: state, Snapshot: stopped.Snapshot}
	return &halted{sample: sample, isAtCall: isAtCall, wasOffCPU: wasOffCPU}, nil
}

// readRegisters returns no machine for code that we cannot walk.
func readRegisters(thread *capture.Stopped) (*machine.Machine, capture.UserState) {
	native := cpus.Native()
	if m, err := machine.Find(native.Machine(), native.Layout().WordSize); err == nil && ptrace.ReadRegisters(m, thread) {
		return m, capture.UserCaptured
	}
	if m, _ := machine.Find(elf.EM_386, 4); native.Machine() == elf.EM_X86_64 && ptrace.ReadRegisters(m, thread) {
		return m, capture.UserX86
	}
	return nil, capture.UserForeign
}

// tellName tells the reader of a thread before its first sample, and of each new name.
func (s *Sampler) tellName(th *thread, at uint64) {
	p := th.process
	if !s.options.Alone || th.tid == p.pid {
		return
	}
	name, err := p.folder.Name(th.tid)
	isNew := !th.isTold
	if !isNew && (err != nil || name == th.name) {
		return
	}
	th.name, th.isTold = name, true
	thread := capture.Thread{PID: p.pid, TID: th.tid}
	s.addChange(func(h capture.Handler) {
		if isNew {
			h.Fork(at, p.mainThread(), thread)
		}
		if err == nil {
			h.Rename(thread, name)
		}
	})
}
