package vm

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Now returns the time on the clock that samples have.
func Now() uint64 {
	var now unix.Timespec
	// It neither blocks nor fails, so Go's scheduler need not hear of it.
	_, _ = unix.RawSyscallNoError(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&now)), 0)
	return uint64(now.Nano())
}
