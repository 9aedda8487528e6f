package report_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

// BenchmarkGate counts how often "--fail-above 10%" fails pairs of runs of under a second. One program takes a set
// CPU time, so only sampling varies. The other does a set amount of work, so the machine's speed does too.
func BenchmarkGate(b *testing.B) {
	timed := testprog.Compile(b, "gcc", "-O2", testprog.Testdata("report", "work.c"))
	for name, command := range map[string]func(percent int) []string{
		"set-time": func(percent int) []string { return []string{timed, fmt.Sprint(6 * percent), "0"} },
		"set-work": func(percent int) []string {
			return []string{testprog.Need(b, "sqlite3"), ":memory:", fmt.Sprintf(testprog.CountingQuery, 30_000*percent)}
		},
	} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			failures := func(pairs, percent int) (count float64) {
				for range pairs {
					testprog.Succeed(b, append([]string{"record", "-o", dir + "/old.pb.gz", "--"}, command(100)...)...)
					testprog.Succeed(b, append([]string{"record", "-o", dir + "/new.pb.gz", "--"}, command(percent)...)...)
					if testprog.Try(b, nil, "report", dir+"/new.pb.gz", "--base", dir+"/old.pb.gz", "--fail-above", "10%").Status == 3 {
						count++
					}
				}
				return count
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(failures(50, 100), "of-50-equal")
			b.ReportMetric(failures(20, 130), "of-20-slower")
		})
	}
}

// BenchmarkTimes gives the bytes that times add to a file, for each sample.
func BenchmarkTimes(b *testing.B) {
	cost := func(b *testing.B, p *profile.Profile) {
		size := func() float64 {
			path := b.TempDir() + "/a.pb.gz"
			targets, _ := output.Plan([]string{path}, "")
			if err := targets[0].Write(p, profile.KeyStack, stack.Filter{}); err != nil {
				b.Fatal(err)
			}
			info, _ := os.Stat(path)
			return float64(info.Size())
		}
		timed, samples := size(), float64(len(p.Timeline))
		p.Timeline = nil
		b.ReportMetric(0, "ns/op")
		b.ReportMetric((timed-size())/samples, "bytes/sample")
	}
	b.Run("million", func(b *testing.B) { cost(b, profiletest.Million()) })
	for _, w := range testprog.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			path := b.TempDir() + "/a.pb.gz"
			testprog.Succeed(b, append([]string{"record", "-o", path, "--"}, w.Command(b, 3)...)...)
			file, _ := os.Open(path)
			defer file.Close()
			p, err := profiletest.ReadSaved(file)
			if err != nil {
				b.Fatal(err)
			}
			cost(b, p)
		})
	}
}
