// Package report_test compares the reading of perf.data with samply and perf script.
package report_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func BenchmarkPerfData(b *testing.B) {
	truestack, perf, samply := testprog.Truestack(b), testprog.Need(b, "perf"), testprog.Tool(b, "samply/bin/samply")
	for _, w := range testprog.Workloads {
		if w.Name != "cc1" && w.Name != "sqlite3" {
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			dir := b.TempDir()
			data, out := filepath.Join(dir, "perf.data"), filepath.Join(dir, "out.pb.gz")
			record := func(seconds int) (megabytes float64) {
				testprog.RecordWithPerf(b, data, w.Command(b, seconds))
				info, err := os.Stat(data)
				if err != nil {
					b.Fatal(err)
				}
				return float64(info.Size()) / 1e6
			}
			b.ReportMetric(record(2), "small-file-MB")
			b.ReportMetric(usage.Median(b, 1, truestack, "report", data, "-o", out).Megabytes(), "small-MB")
			b.ReportMetric(record(10), "file-MB")
			bare := usage.Median(b, 3, truestack, "report", data, "--no-symbols", "-o", out)
			named := usage.Median(b, 3, truestack, "report", data, "-o", out)
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			oneCore := usage.Median(b, 3, testprog.Need(b, "taskset"), "-c", "0", truestack, "report", data, "-o", out)
			imported := usage.Median(b, 3, samply, "import", "--save-only", "-o", filepath.Join(dir, "out.json"), data)
			scripted := usage.Median(b, 1, perf, "script", "--no-inline", "-i", data)
			warm := usage.Warm(b, 3, truestack, "report", data, "-o", out)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(warm.CPU.Seconds()/scripted.CPU.Seconds(), "of-perf-script-warm")
			b.ReportMetric(named.Wall.Seconds()/oneCore.Wall.Seconds(), "of-one-core")
			b.ReportMetric(named.Megabytes(), "MB")
			b.ReportMetric(bare.CPU.Seconds()/imported.CPU.Seconds(), "of-samply")
			b.ReportMetric(named.CPU.Seconds()/scripted.CPU.Seconds(), "of-perf-script")
		})
	}
}
