package record_test

import (
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkTailCalls records a recorder, and gives the share of its samples that lie in the search for tail calls.
// That is an upper bound on what they add, since the search is the first to read debug data that naming needs too.
func BenchmarkTailCalls(b *testing.B) {
	testprog.NeedRoot(b)
	for _, w := range testprog.Workloads {
		if w.Name != "cc1" && w.Name != "python3" {
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			r := testprog.Recording{Flags: []string{"-F", "3999"}}
			inner := []string{"--", testprog.Truestack(b), "record", "-F", "999", "-o", b.TempDir() + "/a.pb.gz", "--"}
			own := r.Run(b, slices.Concat(inner, w.Command(b, 10))...).With("runtime.goexit")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*own.Share(own.With("*RecoverTailCalls")), "%-of-recorder")
		})
	}
}
