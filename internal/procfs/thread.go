package procfs

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"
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

// RunTime returns for how long a thread has been on a CPU, or 0 if the kernel does not say.
func RunTime(tid int) time.Duration {
	data, _ := os.ReadFile(Path(tid, "schedstat"))
	schedule, _ := parseSchedule(data)
	return schedule.Ran
}

// A Schedule is what the scheduler has given a thread.
type Schedule struct {
	// Ran lags by up to a kernel's tick while the thread is on a CPU.
	Ran   time.Duration
	Turns uint64 // how often it was put on a CPU
}

func parseSchedule(data []byte) (Schedule, error) {
	ranField, rest, _ := strings.Cut(strings.TrimSpace(string(data)), " ")
	_, turnsField, _ := strings.Cut(rest, " ")
	ran, ranErr := strconv.ParseInt(ranField, 10, 64)
	turns, turnsErr := strconv.ParseUint(turnsField, 10, 64)
	return Schedule{Ran: time.Duration(ran), Turns: turns}, errors.Join(ranErr, turnsErr)
}

func statusNumber(tid int, field string) (int, error) {
	value, err := statusField(tid, field)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(value)
}

func statusField(tid int, field string) (string, error) {
	data, err := os.ReadFile(Path(tid, "status"))
	if err != nil {
		return "", err
	}
	return valueIn(string(data), field), nil
}

func valueIn(status, field string) string {
	_, rest, _ := strings.Cut(status, "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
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

// InnerID returns the ID that a thread has in its own PID namespace, and whether that is another than ours.
func InnerID(tid int) (id int, isNested bool, err error) {
	data, err := os.ReadFile(Path(tid, "status"))
	if err != nil {
		return 0, false, err
	}
	return innerIDIn(string(data))
}

func innerIDIn(status string) (id int, isNested bool, err error) {
	ids := strings.Split(valueIn(status, "NSpid"), "\t")
	id, err = strconv.Atoi(ids[len(ids)-1])
	return id, len(ids) > 1, err
}
