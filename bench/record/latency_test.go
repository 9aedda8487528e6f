package record_test

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkInterruption compares the time that one sample takes from a thread with that of a
// sample with no stack, at 10 kHz.
func BenchmarkInterruption(b *testing.B) {
	testprog.NeedRoot(b)
	prog := testprog.Compile(b, "gcc", "-O2", testprog.Testdata("record", "gaps.c"))
	gap := func(tool, flags string) (float64, usage.Usage) {
		var out strings.Builder
		cmd := exec.Command(tool, append(strings.Fields(flags), prog)...)
		cmd.Dir, cmd.Stdout = b.TempDir(), &out
		u := usage.Run(b, cmd)
		nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(out.String()), 64)
		if err != nil {
			b.Fatal(err)
		}
		return nanoseconds, u
	}
	ours, u := gap(testprog.Truestack(b), "record -F 10000 --")
	bare, _ := gap(testprog.Need(b, "perf"), "record -q -o perf.data -N --no-bpf-event -e cpu-clock -F 10000 --")
	reportCost(b, u)
	b.ReportMetric(ours/1e3, "µs-per-sample")
	b.ReportMetric(ours/bare, "of-bare-sample")
}

func BenchmarkStartToFinish(b *testing.B) {
	out := filepath.Join(b.TempDir(), "out")
	ours := usage.Median(b, 9, testprog.Truestack(b), "record", "-o", out+".pb.gz", "-o", out+".html", "--", "true")
	theirs := usage.Median(b, 9, testprog.Need(b, "perf"), "record", "-N", "--no-bpf-event", "-o", out, "--", "true")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Wall.Seconds()*1e3, "ms")
	b.ReportMetric(ours.Wall.Seconds()/theirs.Wall.Seconds(), "of-perf")
}
