package procfs

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

var stateNames = map[byte]string{
	'R': "running", 'S': "sleeping", 'D': "uninterruptible sleep", 'T': "stopped", 't': "traced", 'I': "idle",
}

// StateName spells the state out.
func (s Status) StateName() string { return stateNames[s.State] }

// TracerOf returns the thread that traces a thread, or 0.
func TracerOf(tid int) (int, error) { return statusNumber(tid, "TracerPid") }

// Sleeps returns how often a thread has left a CPU to wait.
func Sleeps(tid int) (int, error) { return statusNumber(tid, "voluntary_ctxt_switches") }

func statusNumber(tid int, field string) (int, error) {
	data, err := os.ReadFile(Path(tid, "status"))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(data), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.Atoi(value)
}

// A Syscall is where a sleeping thread entered the kernel.
type Syscall struct {
	Number    int      // negative if it entered by a fault
	Arguments []uint64 // none if it entered by a fault
	SP, PC    uint64
}

// ErrRunning reports a thread that is not asleep.
var ErrRunning = errors.New("the thread is running")

// ReadSyscall fails with [ErrRunning] for a thread that is running.
func ReadSyscall(tid int) (Syscall, error) {
	data, err := os.ReadFile(Path(tid, "syscall"))
	if err != nil {
		return Syscall{}, err
	}
	fields := strings.Fields(string(data))
	if len(fields) < 3 {
		return Syscall{}, ErrRunning
	}
	values := make([]uint64, len(fields)-1)
	for i, field := range fields[1:] {
		values[i], err = strconv.ParseUint(field, 0, 64)
		if err != nil {
			return Syscall{}, err
		}
	}
	n := len(values) - 2
	number, err := strconv.Atoi(fields[0])
	return Syscall{Number: number, Arguments: values[:n], SP: values[n], PC: values[n+1]}, err
}
