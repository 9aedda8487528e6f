package ptrace

import (
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Each alarm rings once, since the kernel does not repeat a timer whose signal is ignored. The later
// ones are for a stop that comes before the first has been wound up again.
var alarmDelays = []time.Duration{100 * time.Millisecond, 250 * time.Millisecond, time.Second}

// KeepRunning has the kernel continue this process if it is stopped before done is called: a
// stopped tracer would keep its target halted. Unlike a handler, this also undoes SIGSTOP, and leaves
// the signals of a program that uses the library as they are.
func KeepRunning() (done func()) {
	alarms := map[uintptr]time.Duration{}
	for _, delay := range alarmDelays {
		event := struct { // struct sigevent, which by default sends its signal to the process
			_      uintptr
			signal int32
			_      [13]int32
		}{signal: int32(unix.SIGCONT)}
		var id int32
		_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&id)))
		if errno == 0 {
			alarms[uintptr(id)] = delay
		}
	}
	postpone := func() {
		for id, delay := range alarms {
			due := unix.ItimerSpec{Value: unix.NsecToTimespec(delay.Nanoseconds())}
			_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, id, 0, uintptr(unsafe.Pointer(&due)), 0, 0, 0) // the timer is ours and the time valid
		}
	}
	postpone()
	stop := make(chan struct{})
	var postponing sync.WaitGroup
	postponing.Go(func() {
		ticker := time.NewTicker(alarmDelays[0] / 5)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				postpone()
			case <-stop:
				return
			}
		}
	})
	return func() {
		close(stop)
		postponing.Wait()
		for id := range alarms {
			_, _, _ = unix.Syscall(unix.SYS_TIMER_DELETE, id, 0, 0) // the timer is ours
		}
	}
}
