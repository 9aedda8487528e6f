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
	var alarms []alarm
	for range alarmDelays {
		alarms = append(alarms, newAlarm())
	}
	postpone := func() {
		for i, delay := range alarmDelays {
			alarms[i].set(delay)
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
		for _, a := range alarms {
			a.close()
		}
	}
}

// An alarm is a timer that sends SIGCONT to this process.
type alarm int32

// noAlarm stands for a timer that the kernel has refused. Setting or closing it fails, and does no harm.
const noAlarm alarm = -1

func newAlarm() alarm {
	event := struct { // struct sigevent, which by default sends its signal to the process
		_      uintptr
		signal int32
		_      [13]int32
	}{signal: int32(unix.SIGCONT)}
	a := noAlarm
	_, _, _ = unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&a)))
	return a
}

// set makes it ring once after a delay, or never if that is 0.
func (a alarm) set(delay time.Duration) {
	due := unix.ItimerSpec{Value: unix.NsecToTimespec(delay.Nanoseconds())}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(a), 0, uintptr(unsafe.Pointer(&due)), 0, 0, 0)
}

func (a alarm) close() { _, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(a), 0, 0) }
