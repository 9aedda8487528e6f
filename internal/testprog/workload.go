package testprog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Workload is real work for a program as its distribution builds it.
type Workload struct {
	Name string
	// Command prepares input for very roughly that many seconds of CPU time.
	Command func(t testing.TB, seconds int) []string
}

// CountingQuery makes sqlite3 work through as many rows as its one argument says.
const CountingQuery = "with recursive c(x) as (select 1 union all select x+1 from c where x<%d) select count(*), sum(x*x%%7) from c"

// Workloads are the stock programs that tests and benchmarks record.
var Workloads = []Workload{
	{"sqlite3", func(t testing.TB, seconds int) []string {
		return []string{Need(t, "sqlite3"), ":memory:", fmt.Sprintf(CountingQuery, seconds*2_500_000)}
	}},
	{"xz", func(t testing.TB, seconds int) []string {
		return []string{Need(t, "xz"), "-kf", "-T1", WriteFile(t, "input.c", cSource(seconds*7000))}
	}},
	{"python3", func(t testing.TB, seconds int) []string {
		const script = "import json, re\nfor i in range(%d):\n json.loads(json.dumps({str(k): [k, i] for k in range(100)})); re.sub('[0-4]+', '', str(3**500))"
		return []string{Need(t, "/usr/bin/python3"), "-c", fmt.Sprintf(script, seconds*12_000)}
	}},
	{"cc1", func(t testing.TB, seconds int) []string {
		cc1 := strings.TrimSpace(Run(t, "", "gcc", "-print-prog-name=cc1"))
		return []string{cc1, "-quiet", "-O2", WriteFile(t, "input.c", cSource(seconds*150)), "-o", os.DevNull}
	}},
	{"gofmt", func(t testing.TB, seconds int) []string {
		root := strings.TrimSpace(Run(t, "", "go", "env", "GOROOT"))
		return append([]string{filepath.Join(root, "bin", "gofmt"), "-l"}, slices.Repeat([]string{filepath.Join(root, "src", "net")}, seconds)...)
	}},
}

// cSource returns C with that many functions, no two alike.
func cSource(functions int) string {
	const body = `long f%d(long *a, int n) {
	long s = %d;
	for (int i = 0; i < n; i++) {
		switch (a[i] %% %d) {
		case 0: s += a[i] * %d; break;
		case 1: s ^= a[n - i] >> %d; break;
		case 3: for (int j = i; j < n; j += %d) a[j] -= s; break;
		default: if (s > %d) s /= a[i] | 1;
		}
	}
	return s;
}
`
	var source strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for i := range functions {
		fmt.Fprintf(&source, body, i, random.Int32(), 4+random.IntN(9), random.Int32(), random.IntN(60), 1+random.IntN(7), random.Int32())
	}
	return source.String()
}

// RecordWithPerf writes a perf.data with copies of 64 KiB of stack.
func RecordWithPerf(t testing.TB, path string, command []string) {
	flags := strings.Fields("record -q -F 999 -N --no-bpf-event --call-graph dwarf,65528 -m 4096 -o " + path + " --")
	Run(t, filepath.Dir(path), "perf", append(flags, command...)...)
}
