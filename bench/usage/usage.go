// Package usage measures what a command costs, apart from the children that it runs.
package usage

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// Usage is the cost of one run.
type Usage struct {
	Wall, CPU, ChildCPU time.Duration
	// Memory is the peak of anonymous memory plus sample rings, in bytes. Mapped files do not count.
	Memory int64
	Stderr string
}

// Run runs the command. The benchmark fails if the command does.
func Run(b testing.TB, cmd *exec.Cmd) Usage {
	b.Helper()
	u, err := Try(b, cmd)
	if err != nil {
		b.Fatalf("%v: %v\n%s", cmd.Args, err, u.Stderr)
	}
	return u
}

// Try is Run for a command that may fail.
func Try(b testing.TB, cmd *exec.Cmd) (Usage, error) {
	b.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	pid, exited := cmd.Process.Pid, make(chan error)
	// It is left unreaped, so that its own CPU clock can still be read.
	go func() { exited <- unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) }()
	var u Usage
	for tick, running := time.Tick(5*time.Millisecond), true; running; {
		select {
		case <-tick:
			u.Memory = max(u.Memory, Memory(pid))
		case <-exited:
			running = false
		}
	}
	u.Wall = time.Since(start)
	var own unix.Timespec
	const schedulerClock = 2
	if err := unix.ClockGettime(^int32(pid)<<3|schedulerClock, &own); err != nil {
		b.Fatal(err)
	}
	err := cmd.Wait()
	u.CPU, u.Stderr = time.Duration(own.Nano()), stderr.String()
	u.ChildCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() - u.CPU
	return u, err
}

// Memory returns what Usage.Memory is the peak of.
func Memory(pid int) int64 { return AnonymousMemory(pid) + ringMemory(pid) }

// AnonymousMemory returns the part of a process's resident memory that no file holds.
func AnonymousMemory(pid int) int64 {
	status, _ := os.ReadFile(procfs.Path(pid, "status"))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	digits, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	return kilobytes << 10
}

func ringMemory(pid int) (size int64) {
	mappings, _, _ := procfs.Maps(pid)
	for _, m := range mappings {
		switch m.Path {
		case "anon_inode:[perf_event]":
			size += int64(m.End - m.Start)
		case "anon_inode:bpf-map": // mapped twice in a row
			size += int64(m.End-m.Start) / 2
		}
	}
	return size
}

// Median runs a command several times, and returns the run with the middle CPU time.
func Median(b testing.TB, runs int, tool string, args ...string) Usage {
	b.Helper()
	all := make([]Usage, runs)
	for i := range all {
		all[i] = Run(b, exec.Command(tool, args...))
	}
	slices.SortFunc(all, func(x, y Usage) int { return cmp.Compare(x.CPU, y.CPU) })
	return all[runs/2]
}

// Warm is Median after so many runs that truestack has filled its cache by itself.
func Warm(b testing.TB, runs int, tool string, args ...string) Usage {
	b.Helper()
	Median(b, 8, tool, args...)
	return Median(b, runs, tool, args...)
}

// Megabytes returns the memory, for a metric.
func (u Usage) Megabytes() float64 { return float64(u.Memory) / 1e6 }
