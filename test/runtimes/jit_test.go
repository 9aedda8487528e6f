package runtimes_test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func buildJIT(t *testing.T) string {
	return testprog.Compile(t, "gcc", "-g", "-O2", "-fno-optimize-sibling-calls", testprog.Testdata("jit", "jit.c"))
}

func recordJIT(t *testing.T, jit, mode, script string) testprog.Folded {
	r := testprog.Recording{Flags: []string{"-F", "1999"}, Enough: testprog.HoldsAll(800, "^"), FirstTry: 0.6}
	// Code is analyzed at its first sample, and only a jitdump holds it once the process has ended.
	record := r.Outlast
	if mode == "jitdump" || mode == "buffered" {
		record = r.Spin
	}
	stacks := record(t, jit, mode, script)
	_ = os.Remove("/tmp/perf-" + strings.TrimSpace(r.Stdout) + ".map")
	return stacks
}

func TestAnnouncedCode(t *testing.T) {
	jit := buildJIT(t)
	for _, mode := range []string{"jitdump", "buffered", "perfmap", "gdb"} {
		t.Run(mode, func(t *testing.T) {
			chain := recordJIT(t, jit, mode, "chain")
			chain.WantShare(t, "^;_start", 0.99)
			for _, run := range []string{"run_for;outer", "run_for;outer;middle", "run_for;outer;middle;inner"} {
				in := chain.With(run[strings.LastIndex(run, ";")+1:])
				in.WantShare(t, run, 1)
				if in.Total() == 0 {
					t.Errorf("nothing is in %s:%v", run, chain)
				}
			}
			churn := recordJIT(t, jit, mode, "churn")
			churn.WantNone(t, "run_a;*;jit_b", "run_b;*;jit_a", "run_moved;*;jit_b")
			if mode == "jitdump" || mode == "buffered" {
				churn.WantShare(t, "run_moved;*;jit_a", 0.1)
				churn.WantShare(t, "run_b;*;jit_b", 0.1)
			}
			if mode == "jitdump" { // the record has to be there when the sample is walked
				recordJIT(t, jit, mode, "tables").With("twisted").WantShare(t, "^;_start;*;main;run_for;twisted", 1)
			}
		})
	}
	unannounced := recordJIT(t, jit, "none", "chain").With("[jit]*")
	unannounced.WantShare(t, "^;_start;*;main;run_for;[jit]*", 1)
	unannounced.WantSome(t, "run_for;[jit]*;[jit]*;[jit]*")
	unannounced.WantNone(t, "[jit]*;[jit]*;[jit]*;[jit]*")
}

func TestDumpOfAnnouncedCode(t *testing.T) {
	jit := buildJIT(t)
	for _, mode := range []string{"jitdump", "perfmap", "gdb"} {
		cmd := exec.Command(jit, mode, "wait", "0")
		cmd.Dir = testprog.TempDir(t)
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		t.Cleanup(func() { os.Remove("/tmp/perf-" + pid + ".map") })
		for _, target := range []string{pid, testprog.Gcore(t, pid)} {
			t.Run(mode, func(t *testing.T) {
				testprog.Fold(testprog.Dump(t, target).Threads...).Want(t, 1, "^;_start;*;main;outer;middle;inner;wait_for_ever")
			})
		}
	}
}
