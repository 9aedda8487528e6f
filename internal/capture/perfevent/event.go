//go:build linux

// Package perfevent samples threads with Linux perf events, and follows what they map, start and
// execute. The samples come either through the events' own rings or from an eBPF program.
package perfevent

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// newAttr describes a software event that new threads and processes inherit.
func newAttr(config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type:        unix.PERF_TYPE_SOFTWARE,
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Config:      config,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME,
		Bits:        unix.PerfBitInherit | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID | unix.PerfBitExcludeHv,
		// The eBPF program reads this clock. On another, samples would get the wrong mappings.
		Clockid: unix.CLOCK_MONOTONIC,
	}
}

// readBriefly takes SYS_READ, or SYS_PREAD64 for the start of a file. The descriptor must never block:
// the call is kept from Go's scheduler, whose monitor thread would wake and cost more than a batch.
func readBriefly(call uintptr, fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// readSecondWord returns what follows an event's count, which its Read_format chooses.
func readSecondWord(fd int) (uint64, error) {
	var words [16]byte
	_, err := readBriefly(unix.SYS_READ, fd, words[:])
	return binary.NativeEndian.Uint64(words[8:]), err
}

// KernelDepthLimit returns the most kernel frames that a sample can have.
func KernelDepthLimit() int {
	if limit, err := procfs.Setting("kernel.perf_event_max_stack"); err == nil {
		return limit
	}
	return unix.PERF_MAX_STACK_DEPTH
}
