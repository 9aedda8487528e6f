package record_test

import (
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkTailCalls records a recorder, and gives the share of its samples that lie in the search for tail calls.
// The search is the first to inflate debug data that naming needs too, so the share is also given without that.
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
			own := r.Run(b, slices.Concat(inner, w.Command(b, *seconds))...).With("runtime.goexit")
			searching := own.With("github.com/truestack-dev/truestack/internal/profile.(*Profile).RecoverTailCalls")
			if searching.Total() == 0 {
				b.Fatalf("none of %d samples is in the search", own.Total())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*own.Share(searching), "%-of-recorder")
			added := searching.Without("github.com/truestack-dev/truestack/internal/format/elf.(*Contents).inflate")
			b.ReportMetric(100*own.Share(added), "%-without-inflating")
		})
	}
}
