package record_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// Each workload runs long enough that the samples inside exec and exit, which have no user stack,
// are a small part of it.
func TestStockProgramsAreComplete(t *testing.T) {
	for _, w := range testprog.Workloads {
		t.Run(w.Name, func(t *testing.T) {
			r := withBPF(t)
			stacks := r.Run(t, append([]string{"--"}, w.Command(t, 1)...)...)
			stacks.WantShare(t, "^", 0.995)
			if w.Name != "gofmt" {
				stacks.WantShare(t, "^;_start", 0.99)
			}
			if stacks.Total() < 300 || !strings.Contains(r.Stderr, "none lost") {
				t.Errorf("there are too few samples, or some were lost:\n%s", r.Stderr)
			}
		})
	}
}

func TestRustProgramIsComplete(t *testing.T) {
	prog := testprog.Compile(t, "rustc", "-O", "--edition=2021", testprog.Testdata("record", "words.rs"))
	r := withBPF(t)
	r.Enough = testprog.HoldsAll(1500, "^")
	stacks := r.Spin(t, prog)
	stacks.WantShare(t, "^", 0.995)
	stacks.WantShare(t, "words::count_words", 0.9)
}

func Test32BitProgram(t *testing.T) {
	prog := testprog.Compile(t, "i686-linux-gnu-gcc", "-g", "-O2", "-fno-optimize-sibling-calls", "-static", testprog.Testdata("cases", "plain.c"))
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		r.Enough, r.FirstTry = testprog.HoldsAll(800, "^"), 1.2
		r.Spin(t, prog).WantShare(t, "^;_start;*;main;outer;spin", 0.99)
	})
}

func TestDefaultOutputs(t *testing.T) {
	dir := testprog.TempDir(t)
	query := fmt.Sprintf(testprog.CountingQuery, 500_000)
	out := testprog.Run(t, dir, testprog.Truestack(t), "record", "--", testprog.Need(t, "sqlite3"), ":memory:", query)
	if !strings.HasPrefix(out, "500000|") {
		t.Errorf("standard output is %q, want only the query's result", out)
	}
	page, err := os.ReadFile(filepath.Join(dir, "truestack.html"))
	if err != nil || !strings.Contains(string(page), "sqlite3VdbeExec") {
		t.Errorf("the flame graph lacks the hot function: %v", err)
	}
	top := testprog.Pprof(t, dir, "-top", "-cum", "truestack.pb.gz")
	if !strings.Contains(top, " _start\n") || !strings.Contains(top, " sqlite3VdbeExec\n") {
		t.Errorf("go tool pprof shows:\n%s", top)
	}
}
