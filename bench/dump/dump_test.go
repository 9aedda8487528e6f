// Package dump_test compares the cost of a dump with that of eu-stack and gdb.
package dump_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// medianPause runs a tool again and again. LongestPause gives the longest time in microseconds for which its target has not run since the last call.
func medianPause(b *testing.B, longestPause func() float64, tool string, args ...string) float64 {
	var pauses [7]float64
	for i := range pauses {
		longestPause()
		usage.Run(b, exec.Command(tool, args...))
		pauses[i] = longestPause()
	}
	slices.Sort(pauses[:])
	return pauses[len(pauses)/2]
}

func BenchmarkDump(b *testing.B) {
	truestack := testprog.Truestack(b)
	threads := testprog.Compile(b, "gcc", "-O2", "-g", "-pthread", testprog.Testdata("dump", "threads.c"))
	pid, longestPause := startPreloaded(b, []string{threads, "wait", "200"})
	ourPause := medianPause(b, longestPause, truestack, "dump", pid)
	gdbPause := medianPause(b, longestPause, testprog.Need(b, "gdb"), "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt")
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
