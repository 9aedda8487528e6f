package record_test

import (
	"fmt"
	"maps"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkHostilePlans measures the time that one sample takes from a program whose frames are as costly to
// follow as they can be, at 999 Hz, and the share of its CPU time that the program keeps. Each is the best of three runs.
func BenchmarkHostilePlans(b *testing.B) {
	testprog.NeedRoot(b)
	knowsToy := testprog.BuildGo(b, "./test/toy/truestack")
	commands := testprog.HostileCommands(b)
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		b.Run(name, func(b *testing.B) {
			shortest, kept := math.Inf(1), 0.0
			for range 3 {
				var out strings.Builder
				cmd := exec.Command(knowsToy, slices.Concat([]string{"record", "--capture", "bpf", "-F", "999", "--"}, commands[name], []string{"1"})...)
				cmd.Dir, cmd.Stdout = b.TempDir(), &out
				usage.Run(b, cmd)
				var nanoseconds, share float64
				if _, err := fmt.Sscan(out.String(), &nanoseconds, &share); err != nil {
					b.Fatal(err)
				}
				shortest = min(shortest, nanoseconds)
				kept = max(kept, share)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(shortest/1e3, "µs-per-sample")
			b.ReportMetric(100*kept, "%-kept")
		})
	}
}
