//go:build linux

package perfevent

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// SeesKernel reports whether we may sample threads while they run in the kernel.
func SeesKernel() bool { return tryEvent(0, 0, -1) == nil }

// tryEvent opens an event that never counts, and closes it.
func tryEvent(bits uint64, pid, cpu int) error {
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= bits | unix.PerfBitDisabled
	fd, err := unix.PerfEventOpen(&attr, pid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// CheckAccess says why we may not sample even our own programs.
func CheckAccess() error {
	if err := tryEvent(unix.PerfBitExcludeKernel, 0, -1); err != nil {
		return explain(err)
	}
	return nil
}

var errWholeCPUs = failure.New(failure.ErrPermission, "it takes privilege to watch whole CPUs; run as root or with CAP_PERFMON")

// CheckMachineAccess says why we may not sample a cgroup or the whole machine.
func CheckMachineAccess() error {
	if err := CheckAccess(); err != nil {
		return err
	}
	cpus, err := onlineCPUs()
	if err == nil && tryEvent(0, -1, cpus[0]) != nil {
		return errWholeCPUs
	}
	return err
}

// explain gives the cause and the remedy of a failure to open an event on our own process.
func explain(err error) error {
	switch {
	case failure.IsBareRefusal(err):
		// Only Debian's and Ubuntu's kernels have these levels, and they ask for no lesser capability.
		if level, _ := procfs.Setting("kernel.perf_event_paranoid"); level > 2 && !procfs.Capable(unix.CAP_SYS_ADMIN) {
			return failure.Of(failure.ErrPermission, fmt.Errorf("kernel.perf_event_paranoid is %d, at which CAP_PERFMON is not enough; "+
				"run as root with CAP_SYS_ADMIN, or lower it with 'sudo sysctl kernel.perf_event_paranoid=2'", level))
		}
		if procfs.Capable(unix.CAP_PERFMON) || procfs.Capable(unix.CAP_SYS_ADMIN) {
			return failure.New(failure.ErrPermission, "a security policy forbids perf events; allow the system call perf_event_open in the "+
				"seccomp profile or the unit's SystemCallFilter, and run outside any user namespace")
		}
		return failure.New(failure.ErrPermission, "a security policy forbids perf events; in a container, add CAP_PERFMON")
	case errors.Is(err, unix.ENOSYS):
		return errors.New("this kernel has no perf events; use one built with CONFIG_PERF_EVENTS")
	case errors.Is(err, unix.EMFILE):
		return errors.New("each thread takes two descriptors on each CPU, and we have run out; raise 'ulimit -Hn'")
	default:
		return fmt.Errorf("the kernel refused a perf event: %w", err)
	}
}
