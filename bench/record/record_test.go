// Package record_test compares the cost of recording with perf's.
package record_test

import (
	"flag"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

var seconds = flag.Int("seconds", 30, "about how long each workload runs")

func TestMain(m *testing.M) { testprog.Main(m) }

// BenchmarkRecord runs each workload under truestack, with its default outputs and all names, and
// then under perf record followed by perf script.
func BenchmarkRecord(b *testing.B) {
	testprog.NeedRoot(b)
	truestack, perf := testprog.Truestack(b), testprog.Need(b, "perf")
	for _, w := range testprog.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			dir := b.TempDir()
			run := func(tool string, args ...string) usage.Usage {
				cmd := exec.Command(tool, args...)
				cmd.Dir = dir
				return usage.Run(b, cmd)
			}
			trial := w.Command(b, 2)
			workload := w.Command(b, max(1, int(float64(2**seconds)/run(trial[0], trial[1:]...).CPU.Seconds()+0.5)))
			data := filepath.Join(dir, "perf.data")

			ours := run(truestack, append([]string{"record", "-F", "999", "--"}, workload...)...)
			recorded := run(perf, append(strings.Fields("record -F 999 -N --no-bpf-event --call-graph dwarf,65528 -o "+data+" --"), workload...)...)
			scripted := run(perf, "script", "--no-inline", "-i", data)

			theirs := recorded.CPU + scripted.CPU
			usage.Warm(b, 1, truestack, append([]string{"record", "-o", filepath.Join(dir, "a.pb.gz"), "--"}, w.Command(b, 1)...)...)
			warm := run(truestack, append([]string{"record", "-F", "999", "--"}, workload...)...)
			reportCost(b, ours)
			b.ReportMetric(100*warm.CPU.Seconds()/warm.ChildCPU.Seconds(), "%-of-target-warm")
			b.ReportMetric(theirs.Seconds(), "perf-s")
			b.ReportMetric(ours.CPU.Seconds()/theirs.Seconds(), "of-perf")
		})
	}
}

func reportCost(b *testing.B, ours usage.Usage) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.ChildCPU.Seconds(), "target-s")
	b.ReportMetric(ours.CPU.Seconds(), "truestack-s")
	b.ReportMetric(100*ours.CPU.Seconds()/ours.ChildCPU.Seconds(), "%-of-target")
	b.ReportMetric(ours.Megabytes(), "MB")
	b.ReportMetric(figure(b, ours.Stderr, `([\d.]+)% of stacks are complete`), "%-complete")
	var lost float64
	if !strings.Contains(ours.Stderr, "none lost") {
		lost = figure(b, ours.Stderr, `([\d,]+) samples? lost`)
	}
	b.ReportMetric(lost, "lost")
}

// figure reads a number from truestack's summary.
func figure(b *testing.B, summary, pattern string) float64 {
	b.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(summary)
	if match == nil {
		b.Fatalf("the summary does not match %s:\n%s", pattern, summary)
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64)
	if err != nil {
		b.Fatal(err)
	}
	return value
}
