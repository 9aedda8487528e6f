//go:build linux && amd64

// Package stepper runs a command on Linux x86-64 one instruction at a time, with ptrace.
package stepper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/verify"
)

// Options says when stepping starts. With both, the symbol counts only after the delay.
type Options struct {
	After time.Duration
	From  string // a function of the program or of a library that it loads
}

// A Process is a verify.Target. It follows all threads, and exec, but no child processes. Only the
// goroutine that started it may use it.
type Process struct {
	// Status is how the program ended, if it has.
	Status *unix.WaitStatus

	pid           int
	space         *process.Space
	stale         bool // the mappings may have changed since space was read
	threads       map[int]*thread
	ready         []event
	current       *thread // stopped, and to be resumed by Next
	stop          verify.Stop
	threadPointer uint64 // of that stop
	lateStart
	cancel func() bool
	unlock func()
}

type thread struct {
	id       int
	cause    verify.Cause // of its next stop
	signal   unix.Signal  // to deliver when it resumes
	inSignal bool         // it was resumed with one
	watches  uint64       // its breakpoint
}

type event struct {
	id     int
	status unix.WaitStatus
}

// Start starts cmd, whose streams must be files or nil. Cancelling the context kills it.
func Start(ctx context.Context, cmd *exec.Cmd, modules *objfile.Modules, options Options) (*Process, error) {
	muteStops()
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); err != nil {
		runtime.UnlockOSThread()
		if errors.Is(err, unix.EPERM) {
			return nil, fmt.Errorf("cannot trace %s: ptrace is not permitted here; allow it, or run with CAP_SYS_PTRACE", cmd.Path)
		}
		return nil, fmt.Errorf("cannot run %s: %w", cmd.Args[0], cause(err))
	}
	p := &Process{pid: cmd.Process.Pid, space: process.NewLiveSpace(modules, cmd.Process.Pid), stale: true, threads: map[int]*thread{}}
	p.space.SetStandsStill()
	p.cancel = context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	p.unlock = func() {
		_ = cmd.Process.Release()
		runtime.UnlockOSThread()
	}
	p.threads[p.pid] = &thread{id: p.pid, cause: verify.Started}
	first, err := p.wait()
	if err == nil {
		err = unix.PtraceSetOptions(p.pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_EXITKILL|unix.PTRACE_O_TRACESYSGOOD)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot trace %s: %w", cmd.Path, err)
	}
	// The trap that follows exec is ours, as a SIGSTOP would be.
	first.status = unix.WaitStatus(unix.SIGSTOP)<<8 | 0x7f
	p.ready = append(p.ready, first)
	p.delay(options, cmd.Process)
	return p, nil
}

func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

// Close kills the program if it is still running.
func (p *Process) Close() {
	p.cancel()
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.Status == nil {
		_ = unix.Kill(p.pid, unix.SIGKILL)
		for {
			if e, err := p.wait(); err != nil || e.id == p.pid && !e.status.Stopped() {
				break
			}
		}
	}
	p.space.Clear(clock.Now())
	p.unlock()
}

// wait takes turns among the threads, so that one which spins cannot starve another.
func (p *Process) wait() (event, error) {
	for flags := 0; len(p.ready) == 0 || flags != 0; flags = unix.WNOHANG {
		var status unix.WaitStatus
		id, err := unix.Wait4(-1, &status, flags|unix.WALL|unix.WNOTHREAD, nil)
		for errors.Is(err, unix.EINTR) {
			id, err = unix.Wait4(-1, &status, flags|unix.WALL|unix.WNOTHREAD, nil)
		}
		if err != nil && flags == 0 {
			return event{}, fmt.Errorf("cannot wait for process %d: %w", p.pid, err)
		}
		if id > 0 {
			p.ready = append(p.ready, event{id, status})
		}
		if id <= 0 || len(p.ready) >= len(p.threads) {
			break
		}
	}
	e := p.ready[0]
	p.ready = append(p.ready[:0], p.ready[1:]...)
	return e, nil
}

// Next implements verify.Target.
func (p *Process) Next() (*verify.Stop, error) {
	for p.Status == nil {
		if p.current != nil {
			p.resume(p.current)
			p.current = nil
		}
		e, err := p.wait()
		if err != nil {
			return nil, err
		}
		if !e.status.Stopped() {
			delete(p.threads, e.id)
			if e.id == p.pid {
				p.Status = &e.status
			}
			p.stop = verify.Stop{Thread: e.id, Cause: verify.Ended, Time: clock.Now()}
			return &p.stop, nil
		}
		// A thread that another has killed meanwhile reports that next.
		if report, err := p.stopped(e); err != nil && !errors.Is(err, unix.ESRCH) {
			return nil, err
		} else if report && err == nil {
			return &p.stop, nil
		}
	}
	return nil, io.EOF
}

func (p *Process) resume(t *thread) {
	request := unix.PTRACE_SINGLESTEP
	if !p.stepping {
		request = p.runRequest()
	}
	t.inSignal = t.signal != 0
	// It fails only for a thread that has been killed, which wait then reports.
	_ = ptrace.Request(request, t.id, 0, uintptr(t.signal))
	t.signal = 0
}

// stopped handles one stop, and reports whether p.stop now describes it.
func (p *Process) stopped(e event) (bool, error) {
	t := p.threads[e.id]
	if t == nil {
		if unix.Tgkill(p.pid, e.id, 0) != nil { // clone has made a process, not a thread
			return false, unix.PtraceDetach(e.id)
		}
		t = &thread{id: e.id, cause: verify.Started}
		p.threads[e.id] = t
	}
	p.current = t
	switch e.status.TrapCause() {
	case unix.PTRACE_EVENT_EXEC:
		// The other threads are gone, and the step that ran exec is yet to be reported.
		p.threads, p.stale, p.breakpoint = map[int]*thread{t.id: t}, true, 0
		t.cause, t.watches = verify.Started, 0
		p.space.Clear(p.stop.Time + 1)
		p.stop.Time = clock.Now()
		return false, nil
	case unix.PTRACE_EVENT_CLONE:
		return false, nil
	}
	var regs userRegs
	if err := regs.read(t.id); err != nil {
		return false, err
	}
	p.stale = p.stale || regs.changedMappings()
	code, err := signalCode(t.id)
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return false, err
	}
	// Stop signals are dropped: they are how threads are brought to a halt.
	signal := e.status.StopSignal()
	trapped := signal == unix.SIGTRAP && code > 0 && code != codeKernel
	if ours := trapped || signal == syscallStop || signal == unix.SIGSTOP || err != nil; !ours {
		t.signal = signal
	}
	if !p.stepping {
		t.cause = verify.Joined
		if !p.reached(t, regs.pc()) {
			return false, p.watch(t)
		}
		p.begin(t)
	}
	if err := p.watch(t); err != nil || signal == syscallStop {
		return false, err
	}
	return true, p.describe(t, &regs, trapped && code == codeHandlerEntered && t.inSignal)
}

func (p *Process) describe(t *thread, regs *userRegs, inHandler bool) error {
	if !regs.is64Bit() {
		return errors.New("cannot step a 32-bit program")
	}
	p.stop, p.threadPointer = verify.Stop{Thread: t.id, Cause: t.cause, Time: clock.Now()}, regs.threadPointer()
	amd64.FromPtRegs((*[amd64.PtRegsWords]uint64)(regs[:]), &p.stop.Regs)
	if inHandler && t.cause == verify.Stepped {
		p.stop.Cause, p.stop.SavedPCAt = verify.Interrupted, regs.sp()+savedPCOffset
		p.stop.InterruptedPC, p.stop.InterruptedSP = p.word(p.stop.SavedPCAt), p.word(regs.sp()+savedSPOffset)
	}
	t.cause = verify.Stepped
	return nil
}

// Space implements verify.Target.
func (p *Process) Space() unwind.Space { return p.mappings() }

func (p *Process) mappings() *process.Space {
	if p.stale {
		// If the program has just ended, its last stops still need the old mappings.
		_ = p.space.ReadLive(p.stop.Time)
		p.stale = false
	}
	return p.space
}
