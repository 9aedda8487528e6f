package runtimes_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func eachNode(t *testing.T, test func(*testing.T, string)) {
	testprog.Each(t, "TRUESTACK_TEST_NODE", "node", test)
}

func script(name string) string { return testprog.Testdata("node", name) }

func TestNodeHotChain(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		for _, tier := range []string{"--opt", "--max-lazy --no-opt", "--no-opt --no-sparkplug --no-maglev"} {
			r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("main;outer").Total() > 1000 }, FirstTry: 1.7}
			stacks := r.Spin(t, append(append([]string{node}, strings.Fields(tier)...), script("chain.js"))...)
			stacks.With("Module._compile;*;main").WantShare(t, "^;_start;*;node::Start;*;Module._compile;(anonymous);main;outer;middle;leaf", 0.9)
		}
	})
}

func TestNodeRealWork(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		checkRealWork(t, testprog.TypeScript(t, node, testprog.Scaled(2, 20)))
	})
}

func TestNodeEveryInstruction(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		for tier, share := range map[string]float64{"--opt": 0.5, "--max-optimized-bytecode-size=0 --no-maglev": 0.1, "--no-opt --no-sparkplug --no-maglev": 0} {
			t.Run(tier, func(t *testing.T) {
				checkEveryInstruction(t, testprog.Scaled(25_000, 500_000), "[v8]", share, slices.Concat([]string{"--after", "2s", "--from", "uv_loadavg", "--", node, "--expose-gc"}, strings.Fields(tier), []string{script("mixed.js")})...)
			})
		}
	})
}

func TestNodeDumpEqualsItsOwnTrace(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		cmd := exec.Command(node, script("blocked.js"))
		want := testprog.NodePlaces(testprog.Await(t, cmd))
		places := func(target string) []string {
			return testprog.ScriptPlaces(testprog.Dump(t, "--view", "managed", target).Threads[0])
		}
		pid := strconv.Itoa(cmd.Process.Pid)
		testprog.WaitFor(t, "it to block", func() bool { return !strings.HasPrefix(places(pid)[0], "node:") })
		for _, target := range []string{pid, testprog.Gcore(t, pid)} {
			if got := places(target); len(want) < 8 || !slices.Equal(got, want) {
				t.Errorf("%s gives\n%v, want\n%v", target, got, want)
			}
		}
	})
}

// wantFewUnnamed allows a frame with no name in 1% of the samples.
func wantFewUnnamed(t *testing.T, stacks testprog.Folded) {
	t.Helper()
	named := stacks.Without("[unknown*").Without("[jit]*")
	unnamed := 1 - stacks.Share(named)
	t.Logf("%.2f%% of %d samples have an unnamed frame", 100*unnamed, stacks.Total())
	if unnamed > 0.01 {
		t.Errorf("want at most 1%%:%v%v", stacks.With("[unknown*"), stacks.With("[jit]*"))
	}
}

func TestNodeChurnHasNoImpossiblePair(t *testing.T) {
	step := regexp.MustCompile(`^step(\d)_(\d+)$`)
	eachNode(t, func(t *testing.T, node string) {
		testprog.KeepCPUsBusy(t, testprog.Scaled(1, 2))
		r := testprog.Recording{Flags: []string{"-F", "3999", "--view", "managed"}}
		r.Enough = func(f testprog.Folded) bool { return f.With("step3*").Total() > testprog.Scaled(2000, 20000) }
		stacks := r.Spin(t, node, "--expose-gc", "--max-semi-space-size=1", script("churn.js"))
		for stack := range stacks.Exact() {
			names := strings.Split(stack, ";")
			for i := 1; i < len(names); i++ {
				callee, caller := step.FindStringSubmatch(names[i]), names[i-1]
				if callee == nil || caller == "[unknown JavaScript]" {
					continue
				}
				if want := fmt.Sprintf("step%c_%s", callee[1][0]-1, callee[2]); caller != want && (callee[1] != "1" || caller != "(anonymous)") {
					t.Fatalf("%s does not call %s: %s", caller, names[i], stack)
				}
			}
		}
		stacks.WantSome(t, "step*;*;(garbage collector)")
		wantFewUnnamed(t, stacks)
	})
}

func TestNodeWorkersThatLive100ms(t *testing.T) {
	saved := filepath.Join(testprog.TempDir(t), "a.pb.gz")
	flags := []string{"-F", "3999", "--view", "managed", "-o", saved}
	workers := twins{crossed: []string{"apple*;*;berry*", "berry*;*;apple*"}, own: []string{"^;apple;*;appleRun;appleStep", "^;berry;*;berryRun;berryStep"}}
	workers.saved = saved
	eachNode(t, func(t *testing.T, node string) {
		t.Run("named", func(t *testing.T) {
			testprog.KeepCPUsBusy(t, testprog.Scaled(1, 2))
			r := testprog.Recording{Flags: flags}
			r.Enough = func(f testprog.Folded) bool { return f.Total() > testprog.Scaled(3000, 20000) }
			stacks := r.Spin(t, node, script("workers.js"))
			workers.check(t, foldByThread(profiletest.Open(t, saved)))
			wantFewUnnamed(t, stacks)
		})
		workers.underHardships(t, flags, []string{node, script("workers.js")})
	})
}

func TestNodeCodeThatMovesLendsNoName(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		r := testprog.Recording{Flags: []string{"-F", "3999", "--view", "managed"}}
		r.Enough = func(f testprog.Folded) bool { return f.With("drive").Total() > testprog.Scaled(2000, 20000) }
		stacks := r.Spin(t, node, "--expose-gc", "--always-sparkplug", "--no-opt", "--no-maglev", "--compact-on-every-full-gc", script("moves.js"))
		stacks.WantNone(t, "drive;waiting*", "waiting*;leaf", "nest;running*", "running*;nest")
		stacks.WantSome(t, "drive;running*;leaf", "nest;waiting*;nest;collect")
		wantFewUnnamed(t, stacks.With("drive"))
	})
}
