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

// now reads the clock that records carry.
func now() uint64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has this clock
	return uint64(t.Nano())
}

// readSecondWord returns what follows an event's count, which its Read_format chooses.
func readSecondWord(fd int) (uint64, error) {
	var words [16]byte
	_, err := unix.Read(fd, words[:])
	return binary.NativeEndian.Uint64(words[8:]), err
}

// KernelDepthLimit returns the most kernel frames that a sample can have.
func KernelDepthLimit() int {
	if limit, err := procfs.Setting("kernel.perf_event_max_stack"); err == nil {
		return limit
	}
	return unix.PERF_MAX_STACK_DEPTH
}
