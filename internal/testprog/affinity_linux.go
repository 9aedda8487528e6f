package testprog

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var nextCPU atomic.Int32

// ShareOneCPU keeps the calling goroutine, and what it starts, on one CPU. That nearly doubles the speed
// of stepping, which otherwise wakes another CPU each time.
func ShareOneCPU() (one *unix.CPUSet, restore func()) {
	runtime.LockOSThread()
	var allowed unix.CPUSet
	one = &unix.CPUSet{}
	_ = unix.SchedGetaffinity(0, &allowed)
	skip := int(nextCPU.Add(1)) % max(1, allowed.Count())
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			skip--
			if skip == -1 {
				one.Set(cpu)
			}
		}
	}
	_ = unix.SchedSetaffinity(0, one)
	return one, func() {
		_ = unix.SchedSetaffinity(0, &allowed)
		runtime.UnlockOSThread()
	}
}
