//go:build linux

// Package starts holds each process of a command as it begins, and again as it loads a program, so that
// it can be probed before it runs. No child inherits a probe.
package starts

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Watcher is told of processes. It is called from a goroutine of ours.
type Watcher interface {
	// Look is called while a process is held, and may have mapped more code. It reports whether it has.
	Look(pid int) bool
	// Exec is called while a process is held at the start of a program, in place of Look.
	Exec(pid int)
	// Forget is called when the main thread that was looked at is no more.
	Forget(pid int)
}

// loadingStops is for how long a new program's system calls are followed after the last library has come,
// at two stops for each. The loader closes each library once it is mapped.
const loadingStops = 512

type follower struct {
	watcher Watcher
	root    int
	threads map[int]*thread
}

type thread struct {
	isProcess bool
	left      int // stops at system calls
}

// Follow takes over a child that the calling thread traces, and that is held at its exec. The channel
// is closed when that has ended. Nobody may wait for it until then. Its descendants are then let go.
func Follow(pid int, watcher Watcher) (ended <-chan struct{}, err error) {
	watcher.Exec(pid)
	// Only a process that was seized can be stopped and continued by job control while it is traced.
	if err := ptrace.Request(unix.PTRACE_DETACH, pid, 0, uintptr(unix.SIGSTOP)); err != nil {
		return nil, os.NewSyscallError("ptrace", err)
	}
	f := &follower{watcher: watcher, root: pid, threads: map[int]*thread{pid: loading()}}
	seized, done := make(chan error), make(chan struct{})
	go ptrace.OnDoomedThread(func() {
		defer close(done)
		const options = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
		err := errors.Join(os.NewSyscallError("ptrace", ptrace.Request(unix.PTRACE_SEIZE, pid, 0, options)), unix.Kill(pid, unix.SIGCONT))
		seized <- err
		for goesOn := err == nil; goesOn; {
			goesOn = f.step()
		}
	})
	return done, <-seized
}

func loading() *thread {
	return &thread{isProcess: true, left: loadingStops}
}

// step handles one event, and reports whether the root is still there. Its exit status is left for its parent.
func (f *follower) step() bool {
	const trapped = 4 // CLD_TRAPPED
	info, err := ptrace.Await(unix.P_ALL, 0, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|unix.WALL)
	tid := int(info.TID)
	switch {
	case err != nil, info.Code != trapped && tid == f.root:
		return false
	case info.Code != trapped:
		if th := f.threads[tid]; th != nil && th.isProcess {
			f.watcher.Forget(tid)
		}
		delete(f.threads, tid)
		_, _ = ptrace.Await(unix.P_PID, tid, unix.WEXITED|unix.WNOHANG|unix.WALL) // this passes it on to its parent
	default:
		info, _ = ptrace.Await(unix.P_PID, tid, unix.WSTOPPED|unix.WNOHANG|unix.WALL)
		if info.TID != 0 { // it may have been killed since
			f.handleStop(tid, unix.Signal(info.Status&0xff), int(info.Status>>8))
		}
	}
	return true
}

func (f *follower) handleStop(tid int, signal unix.Signal, event int) {
	const inSystemCall = unix.SIGTRAP | 0x80
	th := f.threads[tid]
	if th == nil {
		pid, err := procfs.ProcessOf(tid)
		th = &thread{isProcess: err == nil && pid == tid}
		f.threads[tid] = th
		if th.isProcess {
			f.watcher.Look(tid)
		}
	}
	var deliver unix.Signal
	switch {
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		_ = ptrace.Request(unix.PTRACE_LISTEN, tid, 0, 0) // it stays stopped until it is continued, or was killed
		return
	case event == unix.PTRACE_EVENT_EXEC:
		if former, err := unix.PtraceGetEventMsg(tid); err == nil && int(former) != tid {
			delete(f.threads, int(former))
			f.watcher.Forget(tid)
		}
		*th = *loading()
		f.watcher.Exec(tid)
	case signal == inSystemCall:
		th.left--
		if isClosing(tid) && f.watcher.Look(tid) {
			th.left = loadingStops
		}
	case event == 0:
		deliver = signal
	}
	resume := unix.PTRACE_CONT
	if th.left > 0 {
		resume = unix.PTRACE_SYSCALL
	}
	_ = ptrace.Request(resume, tid, 0, uintptr(deliver)) // it may have been killed
}

func isClosing(tid int) bool {
	var info struct { // the start of struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && info.op == unix.PTRACE_SYSCALL_INFO_ENTRY && info.number == unix.SYS_CLOSE
}
