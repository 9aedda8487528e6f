package report_test

import (
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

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
			p := profiletest.Open(b, path)
			cost(b, p)
		})
	}
}
