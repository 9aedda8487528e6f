package vm

import "golang.org/x/sys/unix"

// Now returns the time on the clock that samples have.
func Now() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for a bad clock or pointer
	return uint64(now.Nano())
}
