package record_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkHeap gives how many times as long a program takes under -e heap and under heaptrack, and what
// each adds to an allocation with its free. A run with next to no work gives the time to start and to end.
func BenchmarkHeap(b *testing.B) {
	testprog.NeedRoot(b)
	allocating := testprog.Compile(b, "gcc", "-O1", "-fno-builtin", "-pthread", testprog.Testdata("events", "leaks.c"))
	const query = `create table t(k text primary key, v); with recursive c(x) as (select 1 union all select x+1 from c where x<%d)
		insert into t select hex(x*7919%%1000003)||x, zeroblob(x%%200) from c; select count(distinct substr(k, 1, 9)) from t`
	for name, command := range map[string]func(seconds int) []string{
		"sqlite3": func(seconds int) []string {
			return []string{testprog.Need(b, "sqlite3"), ":memory:", fmt.Sprintf(query, seconds*20_000)}
		},
		"allocating": func(seconds int) []string { return []string{allocating, "rounds", fmt.Sprint(seconds * 100_000)} },
	} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			timed := func(tool ...string) (work, fixed time.Duration, output string) {
				fixed, _ = timeOf(b, slices.Concat(tool, command(0)))
				whole, output := timeOf(b, slices.Concat(tool, command(*seconds)))
				return whole - fixed, fixed, output
			}
			alone, _, _ := timed()
			peer, peerFixed, log := timed(testprog.Need(b, "heaptrack"), "-o", dir+"/heaptrack")
			ours, ourFixed, summary := timed(testprog.Truestack(b), "record", "-e", "heap", "-o", dir+"/a.pb.gz", "--")
			if !strings.Contains(summary, "none lost") {
				b.Fatal(summary)
			}
			calls := figure(b, log, `\tallocations:\s+(\d+)`)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(calls, "allocations")
			b.ReportMetric(float64(ours)/float64(alone), "x-alone")
			b.ReportMetric(float64(peer)/float64(alone), "heaptrack-x-alone")
			b.ReportMetric(float64(ours)/float64(peer), "x-heaptrack")
			b.ReportMetric(float64(ours-alone)/calls, "ns/allocation")
			b.ReportMetric(float64(peer-alone)/calls, "heaptrack-ns/allocation")
			b.ReportMetric(ourFixed.Seconds(), "s-fixed")
			b.ReportMetric(peerFixed.Seconds(), "heaptrack-s-fixed")
		})
	}
}

func timeOf(b *testing.B, command []string) (time.Duration, string) {
	b.Helper()
	start := time.Now()
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %v\n%s", command, err, output)
	}
	return time.Since(start), string(output)
}
