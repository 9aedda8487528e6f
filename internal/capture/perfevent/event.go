//go:build linux

// Package perfevent samples threads with Linux perf events, and follows what they map, start and
// execute. The samples come either through the events' own rings or from an eBPF program.
package perfevent

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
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

func onlineCPUs() ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return nil, fmt.Errorf("cannot list the CPUs: %w", err)
	}
	var cpus []int
	for span := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
		bounds := strings.Split(span, "-")
		first, errFirst := strconv.Atoi(bounds[0])
		last, errLast := strconv.Atoi(bounds[len(bounds)-1])
		if err := errors.Join(errFirst, errLast); err != nil {
			return nil, fmt.Errorf("cannot list the CPUs: %w", err)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// KernelDepthLimit returns the most kernel frames that a sample can have.
func KernelDepthLimit() int {
	if limit, err := procfs.Setting("kernel.perf_event_max_stack"); err == nil {
		return limit
	}
	return unix.PERF_MAX_STACK_DEPTH
}
