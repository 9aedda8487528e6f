package procfs

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Tick is the unit of the times in /proc, on every CPU that Linux still runs on.
const Tick = 10 * time.Millisecond

// CPUTime is what the kernel has charged. The sum is exact; the split is its own estimate.
type CPUTime struct{ User, Kernel time.Duration }

// Total returns the sum of both parts.
func (t CPUTime) Total() time.Duration { return t.User + t.Kernel }

// Add returns the sum of two times.
func (t CPUTime) Add(u CPUTime) CPUTime { return CPUTime{t.User + u.User, t.Kernel + u.Kernel} }

// Sub returns the difference of two times.
func (t CPUTime) Sub(u CPUTime) CPUTime { return CPUTime{t.User - u.User, t.Kernel - u.Kernel} }

// An Account is the CPU time of a process, with that of the children that it has waited for.
type Account struct {
	CPUTime
	Started time.Duration // since the boot: it tells the uses of one ID apart
	Reaped  bool          // its time has just been added to its parent's
}

// ReadAccount returns the account of a process.
func ReadAccount(pid int) (Account, error) {
	data, err := os.ReadFile(Path(pid, "stat"))
	if err != nil {
		return Account{}, err
	}
	const state, user, kernel, childUser, childKernel, started = 0, 11, 12, 13, 14, 19
	_, fields := splitStat(data)
	if len(fields) <= started {
		return Account{}, fmt.Errorf("cannot parse %s", Path(pid, "stat"))
	}
	return Account{
		CPUTime: CPUTime{ticks(fields[user]) + ticks(fields[childUser]), ticks(fields[kernel]) + ticks(fields[childKernel])},
		Started: ticks(fields[started]),
		Reaped:  fields[state] == "X",
	}, nil
}

// MachineCPUTime returns the time of all processes, without that of interrupts.
func MachineCPUTime() (CPUTime, error) {
	data, err := os.ReadFile("/proc/stat")
	if err != nil {
		return CPUTime{}, err
	}
	const user, nice, kernel = 1, 2, 3
	line, _, _ := bytes.Cut(data, []byte("\n"))
	fields := strings.Fields(string(line))
	if len(fields) <= kernel {
		return CPUTime{}, fmt.Errorf("cannot parse %q in /proc/stat", line)
	}
	return CPUTime{ticks(fields[user]) + ticks(fields[nice]), ticks(fields[kernel])}, nil
}

// CgroupCPUTime returns the time of a version 2 cgroup, from its folder.
func CgroupCPUTime(folder string) (CPUTime, error) {
	data, err := os.ReadFile(folder + "/cpu.stat")
	if err != nil {
		return CPUTime{}, err
	}
	var total, user, kernel time.Duration
	_, err = fmt.Sscanf(string(data), "usage_usec %d\nuser_usec %d\nsystem_usec %d", &total, &user, &kernel)
	return CPUTime{user * time.Microsecond, kernel * time.Microsecond}, err
}

func ticks(field string) time.Duration {
	count, _ := strconv.ParseInt(field, 10, 64) // the kernel wrote it
	return time.Duration(count) * Tick
}
