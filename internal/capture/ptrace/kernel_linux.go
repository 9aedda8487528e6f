package ptrace

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
)

// Request makes a ptrace request that takes numbers and does not block.
func Request(request, tid int, addr, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), addr, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func requestInto(request, tid int, addr uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), addr, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// SignalInfo describes why a thread has stopped. It fails with ESRCH if the thread has not.
func SignalInfo(tid int) (info unix.Siginfo, err error) {
	err = requestInto(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info))
	return info, err
}

// Registers reads a stopped thread's general registers into buffer, and returns the part used.
func Registers(tid int, buffer []byte) ([]byte, error) {
	const general = 1 // NT_PRSTATUS
	return registerSet(tid, general, buffer)
}

// ReadRegisters fills in a stopped thread's registers. It reports false if the thread has ended, or has
// fewer than the machine.
func ReadRegisters(m *machine.Machine, thread *capture.Stopped) bool {
	general, err := Registers(thread.TID, make([]byte, 512))
	var threadSet []byte
	if m.ThreadSet != 0 {
		const room = 64                                                         // the kernel wants a whole number of the set's entries
		threadSet, _ = registerSet(thread.TID, m.ThreadSet, make([]byte, room)) // it only helps to bound the stack
	}
	return err == nil && m.Decode(general, threadSet, thread)
}

// registerSet returns nothing with an error.
func registerSet(tid int, set uint32, buffer []byte) ([]byte, error) {
	vector := unix.Iovec{Base: unsafe.SliceData(buffer)}
	vector.SetLen(len(buffer))
	if err := requestInto(unix.PTRACE_GETREGSET, tid, uintptr(set), unsafe.Pointer(&vector)); err != nil {
		return nil, err
	}
	return buffer[:vector.Len], nil
}

// pendingSignal returns the signal that a stopped thread was about to take, or 0.
func pendingSignal(info *unix.Siginfo) uintptr {
	if info.Code == info.Signo|unix.PTRACE_EVENT_STOP<<8 {
		return 0
	}
	return uintptr(info.Signo)
}

// hasEnded reports whether a seized thread is no more, and if so releases what is left of it. The
// main thread is left for its parent, who may be our caller.
func hasEnded(pid, tid int) bool {
	const options, lastEndCode = unix.WEXITED | unix.WNOHANG | unix.WALL, 3 // CLD_DUMPED
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, tid, &info, options|unix.WNOWAIT, nil); err != nil {
		return err == unix.ECHILD
	}
	ended := info.Signo != 0 && info.Code <= lastEndCode
	if ended && tid != pid {
		_ = unix.Waitid(unix.P_PID, tid, &info, options, nil) // if it fails, the tracer's end does the same
	}
	return ended
}

// OnDoomedThread runs f on a thread that then exits, which is the only way to let go of a tracee
// that has not stopped.
func OnDoomedThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		f()
		return
	}
	// Go never ends the main thread, so it is kept busy while another is found.
	defer runtime.UnlockOSThread()
	var other sync.WaitGroup
	other.Go(func() { OnDoomedThread(f) })
	other.Wait()
}

// A Change is a siginfo_t of SIGCHLD.
type Change struct {
	_, _, Code     int32
	_              [0]uintptr
	TID, _, Status int32
	_              [104]byte
}

// Await is waitid for what the calling thread traces.
func Await(kind, id, options int) (change Change, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(kind, id, (*unix.Siginfo)(unsafe.Pointer(&change)), options|unix.WNOTHREAD, nil)
	}
	return change, err
}
