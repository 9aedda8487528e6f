package report_test

import (
	"fmt"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkGate counts how often "--fail-above 10%" fails pairs of profiles of under a second. One program takes a set
// CPU time, so only sampling varies. The other does a set amount of work, so the machine's speed does too. That is
// recorded in one run, and in ten turns as docs/report.md advises.
func BenchmarkGate(b *testing.B) {
	timed := testprog.Compile(b, "gcc", "-O2", testprog.Testdata("report", "work.c"))
	query := func(rows int) []string {
		return []string{testprog.Need(b, "sqlite3"), ":memory:", fmt.Sprintf(testprog.CountingQuery, rows)}
	}
	for _, c := range []struct {
		name    string
		turns   int
		command func(percent int) []string
	}{
		{"set-time", 1, func(percent int) []string { return []string{timed, fmt.Sprint(6 * percent), "0"} }},
		{"set-work", 1, func(percent int) []string { return query(30_000 * percent) }},
		{"set-work-in-turns", 10, func(percent int) []string { return query(3000 * percent) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			record := func(name string, turn, percent int) string {
				path := fmt.Sprint(dir, "/", name, turn, ".pb.gz")
				testprog.Succeed(b, append([]string{"record", "-o", path, "--"}, c.command(percent)...)...)
				return path
			}
			failures := func(pairs, percent int) (count float64) {
				for range pairs {
					sum := []string{"report", "-o", dir + "/base.pb.gz"}
					gate := []string{"report", "--base", dir + "/base.pb.gz", "--fail-above", "10%"}
					for turn := range c.turns {
						sum = append(sum, record("old", turn, 100))
						gate = append(gate, record("new", turn, percent))
					}
					testprog.Succeed(b, sum...)
					if testprog.Try(b, nil, gate...).Status == 3 {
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
