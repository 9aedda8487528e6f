package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Halter halts one running thread at a time, and traces it only for as long. It holds no other thread
// meanwhile, so one that is slow to stop delays nothing else, and no exec waits for us.
type Halter struct {
	alarm alarm
}

// WithHalter calls work on a thread of ours that ends with it. Work must return after [ErrChanged]: only
// that end lets go of a thread that has died in our hands.
func WithHalter(work func(*Halter)) {
	OnDoomedThread(func() {
		h := &Halter{alarm: newAlarm()}
		defer h.alarm.close()
		work(h)
	})
}

// Halt calls read while a thread stands still. The thread should have been seen to run a moment ago: if
// it has just begun a wait that the halt ends, the wait begins again.
func (h *Halter) Halt(tid int, read func()) error {
	h.alarm.set(alarmDelays[0])
	defer h.alarm.set(0)
	if err := unix.PtraceSeize(tid); err != nil {
		return whyRefused(tid, err)
	}
	if Request(unix.PTRACE_INTERRUPT, tid, 0, 0) != nil {
		return ErrChanged
	}
	stoppedID := awaitTracee()
	info, err := SignalInfo(stoppedID)
	if err != nil {
		return ErrChanged
	}
	if stoppedID == tid {
		read()
	}
	if canRestart {
		restart(stoppedID, &info)
	}
	if Request(unix.PTRACE_DETACH, stoppedID, 0, pendingSignal(&info)) != nil {
		return ErrChanged
	}
	return nil
}

// awaitTracee returns the ID of the calling thread's one tracee once that has stopped or ended, or 0 if it
// is gone. An exec may have given it the main thread's ID.
func awaitTracee() int {
	// WCLONE passes over our children, unless they are traced.
	change, _ := Await(unix.P_ALL, 0, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WCLONE)
	return int(change.TID)
}

// Memory reads the process of a halted thread, given by its ID. As in the eBPF program, what the process
// itself may not read cannot be read.
type Memory int

// ReadAt implements io.ReaderAt.
func (tid Memory) ReadAt(p []byte, addr int64) (int, error) {
	local := []unix.Iovec{{Base: unsafe.SliceData(p)}}
	local[0].SetLen(len(p))
	n, err := unix.ProcessVMReadv(int(tid), local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(p)}}, 0)
	if err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, unix.EFAULT
	}
	return n, nil
}
