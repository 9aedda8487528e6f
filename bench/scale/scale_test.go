// Package scale_test measures what ten times as much of each thing costs.
package scale_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// dumpOf returns the arguments that dump a program, once it is ready. Names from DWARF are left out,
// since their fixed cost would hide the growth.
func dumpOf(b *testing.B, source string, args ...string) []string {
	cmd := exec.Command(testprog.Compile(b, "gcc", "-O2", "-pthread", "-fno-optimize-sibling-calls", testprog.Testdata(source)), args...)
	testprog.Await(b, cmd)
	return []string{"dump", "--no-symbols", strconv.Itoa(cmd.Process.Pid)}
}

var things = []struct {
	name  string
	small int
	job   func(b *testing.B, count int) []string
}{
	{"samples", 3, func(b *testing.B, seconds int) []string {
		data := filepath.Join(b.TempDir(), "perf.data")
		testprog.RecordWithPerf(b, data, testprog.Workloads[0].Command(b, seconds))
		return []string{"report", "--no-symbols", data}
	}},
	{"threads", 1000, func(b *testing.B, count int) []string {
		return dumpOf(b, "dump/threads.c", "wait", strconv.Itoa(count))
	}},
	{"depth", 100_000, func(b *testing.B, count int) []string { return dumpOf(b, "limits/deep.c", strconv.Itoa(count)) }},
	{"mappings", 1000, func(b *testing.B, count int) []string {
		dir, library := b.TempDir(), testprog.Compile(b, "gcc", "-shared", testprog.WriteFile(b, "lib.c", "void f(void) {}"))
		for i, data := 0, []byte(testprog.ReadFile(b, library)); i < count; i++ {
			if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), data, 0o755); err != nil {
				b.Fatal(err)
			}
		}
		return dumpOf(b, "limits/libraries.c", dir, strconv.Itoa(count))
	}},
	{"debug-data", 5000, func(b *testing.B, functions int) []string {
		var source strings.Builder
		source.WriteString("static inline __attribute__((always_inline)) int twice(volatile int *p) { return *p + *p; }\n")
		for i := range functions {
			fmt.Fprintf(&source, "int f%d(int *p) {\n int sum = twice(p);\n return sum + twice(p + %[1]d);\n}\n", i)
		}
		return []string{"symbolize", "--index", "-e", testprog.Compile(b, "gcc", "-g", "-shared", testprog.WriteFile(b, "lib.c", source.String()))}
	}},
}

func BenchmarkTenTimes(b *testing.B) {
	for _, thing := range things {
		b.Run(thing.name, func(b *testing.B) {
			small := usage.Median(b, 5, testprog.Truestack(b), thing.job(b, thing.small)...)
			large := usage.Median(b, 5, testprog.Truestack(b), thing.job(b, 10*thing.small)...)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(large.CPU.Seconds()*1e3, "large-ms")
			b.ReportMetric(large.CPU.Seconds()/small.CPU.Seconds(), "x-CPU")
			b.ReportMetric(small.Megabytes(), "small-MB")
			b.ReportMetric(large.Megabytes(), "large-MB")
		})
	}
}
