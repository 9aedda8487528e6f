// Package dump_test compares the cost of a dump with that of eu-stack and gdb.
package dump_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// start returns a process with that many blocked threads, and a function that gives the longest
// time in microseconds for which it has not run since the last call.
func start(b *testing.B, threads int) (pid string, longestPause func() float64) {
	cmd := exec.Command(testprog.Compile(b, "gcc", "-O2", "-g", "-pthread", testprog.Testdata("dump", "threads.c")), "wait", strconv.Itoa(threads))
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	testprog.Start(b, cmd)
	out := bufio.NewReader(pipe)
	if _, err := out.ReadString('\n'); err != nil {
		b.Fatal(err)
	}
	return strconv.Itoa(cmd.Process.Pid), func() (pause float64) {
		_ = cmd.Process.Signal(syscall.SIGUSR1) // if it fails, so does the read
		if _, err := fmt.Fscanln(out, &pause); err != nil {
			b.Fatal(err)
		}
		return pause
	}
}

func BenchmarkDump(b *testing.B) {
	truestack := testprog.Truestack(b)
	pid, longestPause := start(b, 200)
	pause := func(tool string, args ...string) float64 {
		var pauses [5]float64
		for i := range pauses {
			longestPause()
			usage.Run(b, exec.Command(tool, args...))
			pauses[i] = longestPause()
		}
		slices.Sort(pauses[:])
		return pauses[len(pauses)/2]
	}
	ourPause := pause(truestack, "dump", pid)
	gdbPause := pause(testprog.Need(b, "gdb"), "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt")
	b.Setenv("TRUESTACK_CACHE", b.TempDir())
	ours := usage.Median(b, 7, truestack, "dump", pid)
	theirs := usage.Median(b, 5, testprog.Need(b, "eu-stack"), "-n", "0", "-i", "-s", "-p", pid)
	warm := usage.Warm(b, 9, truestack, "dump", pid)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.CPU.Seconds()*1e3, "cpu-ms")
	b.ReportMetric(ours.CPU.Seconds()/theirs.CPU.Seconds(), "of-eu-stack")
	b.ReportMetric(warm.CPU.Seconds()/theirs.CPU.Seconds(), "of-eu-stack-warm")
	b.ReportMetric(ourPause/1e3, "pause-ms")
	b.ReportMetric(ourPause/gdbPause, "of-gdb-pause")
}
