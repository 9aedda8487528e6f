// Package agent_test measures what the agent costs a busy machine.
package agent_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/output/terminal"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

var soak = flag.Duration("soak", 10*time.Minute, "how long the agent runs")

func TestMain(m *testing.M) { testprog.Main(m) }

// BenchmarkSoak runs the agent with its defaults on a cgroup that holds 200 long-lived processes, three
// loops of real work with Python, Node and Java among it, and a stream of short commands.
func BenchmarkSoak(b *testing.B) {
	const residents = 200
	// This comes first, so that the folders are removed only after the cgroup's processes have been killed.
	tally := filepath.Join(b.TempDir(), "tally")
	cgroup := testprog.NewCgroup(b, "")
	store := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer store.Close()
	for i := range residents {
		script := `perl -e 'while (1) { $x += $_ for 1..20000; select undef, undef, undef, 1 }'`
		if i%10 == 0 {
			script = `/usr/bin/python3 -c 'import time, json` + "\n" + `while True: json.dumps(list(range(20000))); time.sleep(1)'`
		}
		testprog.Start(b, cgroup.Command("sh", "-c", "exec "+script))
	}
	for _, workloads := range [][]testprog.Workload{testprog.Workloads[:3], testprog.Workloads[3:]} {
		args := []string{"-c", "while :; do"}
		for _, w := range workloads {
			args[1] += quoted(w.Command(b, 3))
		}
		args[1] += " done"
		testprog.Start(b, cgroup.Command("sh", args...))
	}
	// A compiler in each runtime works for a while and starts again, so that its code is always being made and freed.
	compilers := quoted(testprog.TypeScript(b, testprog.Need(b, "node"), 20)) + quoted(testprog.Javac(b, testprog.Need(b, "java"), 10))
	testprog.Start(b, cgroup.Command("sh", "-c", "while :; do"+compilers+" done"))
	const shortPerLine = 4
	testprog.Start(b, cgroup.Command("sh", "-c", `while :; do ls /usr/bin | sort | wc -l >>"$0"; sleep 0.4; done`, tally))

	agent := testprog.StartAgent(b, nil, "--cgroup", cgroup.Name(), "--push", store.URL)
	busyAtStart, start := cgroupCPU(b, cgroup), time.Now()
	var memory, descriptors []float64
	for tick := time.Tick(100 * time.Millisecond); time.Since(start) < *soak; <-tick {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.Cmd.Process.Pid))
		memory, descriptors = append(memory, float64(usage.Memory(agent.Cmd.Process.Pid))/1e6), append(descriptors, float64(len(open)))
	}
	busy := cgroupCPU(b, cgroup) - busyAtStart
	lines, _ := os.ReadFile(tally)
	quarter := len(memory) / 4
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(busy.Seconds()/soak.Seconds(), "busy-cores")
	b.ReportMetric(float64(shortPerLine*strings.Count(string(lines), "\n")), "short-processes")
	b.ReportMetric(100*agent.Metric("process_cpu_seconds_total")/busy.Seconds(), "%-per-busy-core")
	b.ReportMetric(slices.Max(memory), "peak-MB")
	b.ReportMetric(slices.Max(memory[quarter:2*quarter]), "MB-2nd-quarter")
	b.ReportMetric(slices.Max(memory[3*quarter:]), "MB-4th-quarter")
	b.ReportMetric(slices.Max(descriptors[quarter:2*quarter]), "fds-2nd-quarter")
	b.ReportMetric(slices.Max(descriptors[3*quarter:]), "fds-4th-quarter")
	b.ReportMetric(agent.Metric("truestack_samples_lost_total"), "lost")
	complete, all := agent.Metric(`truestack_stacks_total{end="complete"}`), 0.0
	for _, end := range []string{"complete", "depth-limit", "memory-missing", "no-rule", "bad-address", "unknown"} {
		all += agent.Metric(fmt.Sprintf("truestack_stacks_total{end=%q}", end))
	}
	b.ReportMetric(100*complete/all, "%-complete")
	agent.Stop()
}

// quoted returns a command as a statement of a shell's, with no output.
func quoted(command []string) string { return " " + terminal.Command(command) + " >/dev/null;" }

func cgroupCPU(b *testing.B, cgroup testprog.Cgroup) time.Duration {
	b.Helper()
	var microseconds time.Duration
	stat, _ := os.ReadFile(filepath.Join(cgroup.Name(), "cpu.stat"))
	if _, err := fmt.Sscanf(string(stat), "usage_usec %d", &microseconds); err != nil {
		b.Fatal(err)
	}
	return microseconds * time.Microsecond
}
