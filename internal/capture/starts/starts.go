//go:build linux

// Package starts holds each process of a command as it begins, and again as it loads a program, so that
// it can be probed before it runs. No child inherits a probe.
package starts

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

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
	if err := request(unix.PTRACE_DETACH, pid, uintptr(unix.SIGSTOP)); err != nil {
		return nil, err
	}
	f := &follower{watcher: watcher, root: pid, threads: map[int]*thread{pid: loading()}}
	seized, done := make(chan error), make(chan struct{})
	go onOwnThread(func() {
		defer close(done)
		const options = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
		err := errors.Join(request(unix.PTRACE_SEIZE, pid, options), unix.Kill(pid, unix.SIGCONT))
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

// onOwnThread ends its thread after the work, which lets go of all that it traces. Go never ends the main one.
func onOwnThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		work()
		return
	}
	defer runtime.UnlockOSThread()
	moved := make(chan struct{})
	go onOwnThread(func() {
		close(moved)
		work()
	})
	<-moved
}

func request(what, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return os.NewSyscallError("ptrace", errno)
	}
	return nil
}

// childInfo is a siginfo_t of SIGCHLD.
type childInfo struct {
	_, _, code, _  int32
	tid, _, status int32
	_              [100]byte
}

func await(kind, id, options int) (info childInfo, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(kind, id, (*unix.Siginfo)(unsafe.Pointer(&info)), options|unix.WALL|unix.WNOTHREAD, nil)
	}
	return info, err
}

// step handles one event, and reports whether the root is still there. Its exit status is left for its parent.
func (f *follower) step() bool {
	const trapped = 4 // CLD_TRAPPED
	info, err := await(unix.P_ALL, 0, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT)
	tid := int(info.tid)
	switch {
	case err != nil, info.code != trapped && tid == f.root:
		return false
	case info.code != trapped:
		if th := f.threads[tid]; th != nil && th.isProcess {
			f.watcher.Forget(tid)
		}
		delete(f.threads, tid)
		_, _ = await(unix.P_PID, tid, unix.WEXITED|unix.WNOHANG) // this passes it on to its parent
	default:
		info, _ = await(unix.P_PID, tid, unix.WSTOPPED|unix.WNOHANG)
		if info.tid != 0 { // it may have been killed since
			f.handleStop(tid, unix.Signal(info.status&0xff), int(info.status>>8))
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
		_ = request(unix.PTRACE_LISTEN, tid, 0) // it stays stopped until it is continued, or was killed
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
	_ = request(resume, tid, uintptr(deliver)) // it may have been killed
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
