package clock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Now returns the time in nanoseconds.
func Now() uint64 {
	var now unix.Timespec
	// It neither blocks nor fails, so it is kept from Go's scheduler, whose monitor thread would wake
	// and cost more than a batch of samples.
	_, _ = unix.RawSyscallNoError(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&now)), 0)
	return uint64(now.Nano())
}
