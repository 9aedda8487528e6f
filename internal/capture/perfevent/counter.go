//go:build linux

package perfevent

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Counter is something that the kernel counts for each thread, and samples every so often.
type Counter struct {
	Type   uint32
	Config uint64
	// Either a sample is taken each Period counts, or the kernel adjusts the period to give Hz.
	Period, Hz uint64
}

// Timer samples a running thread hz times a second. It needs no hardware counter.
func Timer(hz int) Counter {
	return Counter{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Period: uint64(time.Second) / uint64(hz)}
}

// Switches samples a thread as it leaves a CPU, one time in every so many. The session then also
// tells its handler when threads leave and return.
func Switches(every uint64) Counter {
	return Counter{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Period: every}
}

func (c Counter) isTimer() bool {
	return c.Type == unix.PERF_TYPE_SOFTWARE && c.Config == unix.PERF_COUNT_SW_CPU_CLOCK
}

func (c Counter) isSwitches() bool { return c == Switches(c.Period) }

func (c Counter) attr() unix.PerfEventAttr {
	attr := newAttr(c.Config)
	attr.Type, attr.Sample = c.Type, c.Period
	attr.Bits |= unix.PerfBitExcludeIdle
	if c.Hz != 0 {
		attr.Sample, attr.Bits = c.Hz, attr.Bits|unix.PerfBitFreq
	}
	// A software event that is asked for its period samples every count, whatever the period is.
	if c.Type != unix.PERF_TYPE_SOFTWARE || c.isTimer() || c.Period <= 1 {
		attr.Sample_type |= unix.PERF_SAMPLE_PERIOD
	}
	if c.Type != unix.PERF_TYPE_SOFTWARE { // not every CPU can exclude these
		attr.Bits &^= unix.PerfBitExcludeIdle | unix.PerfBitExcludeHv
	}
	return attr
}

// Check says why the kernel would refuse the counter.
func (c Counter) Check() error {
	hz := c.Hz
	if c.isTimer() {
		hz = uint64(time.Second) / c.Period
	}
	if limit, err := procfs.Setting("kernel.perf_event_max_sample_rate"); err == nil && hz > uint64(limit) {
		return fmt.Errorf("the kernel allows at most %d samples a second; lower -F or raise kernel.perf_event_max_sample_rate", limit)
	}
	if c.isSwitches() && !SeesKernel() {
		return failure.New(failure.ErrPermission, "threads leave a CPU inside the kernel, which this user may not sample; run as root or with CAP_PERFMON")
	}
	if c.Type == unix.PERF_TYPE_SOFTWARE {
		return nil
	}
	attr := c.attr()
	attr.Bits |= unix.PerfBitDisabled | unix.PerfBitExcludeKernel
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	switch {
	case err == nil:
		return unix.Close(fd)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.ENODEV):
		return errors.New("this machine has no such hardware counter, as is usual in a virtual one; use -e cpu")
	default:
		return explain(err)
	}
}
