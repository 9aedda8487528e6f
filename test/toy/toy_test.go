// Package toy_test holds the contract of runtimes to its promise: a folder and one line make an
// interpreter's stacks exact, from every source.
package toy_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) { testprog.MainWith(m, "./test/toy/truestack") }

func build(t *testing.T, flags ...string) string {
	return testprog.Compile(t, "gcc", slices.Concat([]string{"-O2", "-pthread", testprog.Testdata("toy", "toy.c")}, flags)...)
}

// spinWithLines records the toy, and folds its stacks with ":LINE" after each of the toy's own frames.
func spinWithLines(t *testing.T, r *testprog.Recording, command ...string) testprog.Folded {
	dir := testprog.WritableDir(t)
	saved := filepath.Join(dir, "a.pb.gz")
	r.Flags = append(r.Flags, "-o", saved)
	r.Spin(t, command...)
	p := profiletest.Open(t, saved)
	stacks := testprog.Folded{}
	for _, sample := range p.Samples {
		s := p.Stack(sample.Stack, stack.Filter{}, nil)
		var names []string
		if s.End != stack.EndComplete {
			names = append(names, fmt.Sprintf("[truncated: %v]", s.End))
		}
		for _, frame := range slices.Backward(s.Frames) {
			name := frame.Function
			if frame.Kind == stack.KindInterpreted {
				name += ":" + strconv.Itoa(frame.Line)
			}
			names = append(names, name)
		}
		stacks[strings.Join(names, ";")] += int(sample.Count)
	}
	return stacks
}

// follows reports whether frames are the start of a chain of calls. The toy's innermost frame may be at
// any of its lines, which share all but their last digit, and libc and the kernel may lie beyond.
func follows(frames, chain []string) bool {
	agreed := 0
	for agreed < min(len(frames), len(chain)) && frames[agreed] == chain[agreed] {
		agreed++
	}
	rest := frames[agreed:]
	if len(rest) > 0 && agreed < len(chain) && strings.Contains(rest[0], ":") && withoutLastDigit(rest[0]) == withoutLastDigit(chain[agreed]) {
		rest = rest[1:]
	}
	return !slices.ContainsFunc(rest, func(name string) bool { return strings.Contains(name, ":") || slices.Contains(chain, name) })
}

func withoutLastDigit(name string) string { return name[:len(name)-1] }

// wantOnly fails unless every complete stack in the interpreter follows one of the chains, and nearly all are complete.
func wantOnly(t *testing.T, stacks testprog.Folded, chains ...string) {
	t.Helper()
	for folded, count := range stacks.With("toy_run").Without("[truncated*") {
		frames := strings.Split(folded, ";")
		frames = frames[slices.Index(frames, "toy_run"):]
		if !slices.ContainsFunc(chains, func(chain string) bool { return follows(frames, strings.Split(chain, ";")) }) {
			t.Errorf("%d samples have calls that cannot happen: %.1000s", count, folded)
		}
	}
	for _, chain := range chains {
		if stacks.With(chain).Total() == 0 {
			t.Errorf("no sample holds %.1000s:%v", chain, stacks)
		}
	}
	stacks.With("toy_run").WantShare(t, "^", 0.99)
}

func TestTheCheckRefusesWrongStacks(t *testing.T) {
	chain := strings.Split(spinChain, ";")
	for _, wrong := range []string{
		"toy_run;repeat", "toy_run;spin:52;repeat", "toy_run;spin:51;outer:41", "toy_run;spin:51;repeat;toy_run;middle:31",
		"toy_run;spin:51;repeat;toy_run;outer:31", "toy_run;spin:51;repeat;toy_run;outer:42;middle:31",
	} {
		if follows(strings.Split(wrong, ";"), chain) {
			t.Errorf("%s passes", wrong)
		}
	}
}

const spinChain = "toy_run;spin:51;repeat;toy_run;outer:41;middle:32;each;toy_run;callback:21;leaf:12;burn"

func enough(f testprog.Folded) bool { return f.With("toy_run").Total() > 1000 }

func TestRecordMixesItsFramesWithNativeOnes(t *testing.T) {
	toy := build(t)
	testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
		r.Enough = enough
		stacks := spinWithLines(t, &r, toy, "spin")
		wantOnly(t, stacks, spinChain)
		stacks.With("main;toy_run").WantShare(t, "^;_start;*;main;toy_run;spin:51", 0.99)
		stacks.With("start_thread").WantShare(t, "start_thread;*;toy_run;spin:51", 0.99)
	})
}

func TestRecordWithoutRootHaltsThreadsAndSaysSo(t *testing.T) {
	r := testprog.Recording{Unprivileged: true, Enough: enough}
	wantOnly(t, spinWithLines(t, &r, build(t), "spin"), spinChain)
	if got := strings.Count(r.Stderr, "--capture ptrace"); got != 1 {
		t.Errorf("want one line on the capture:\n%s", r.Stderr)
	}
}

func TestWithNoPlanTheStackSaysWhereItStops(t *testing.T) {
	r := testprog.Recording{Flags: []string{"--capture", "perf"}}
	stacks := r.Spin(t, build(t), "spin").With("toy_run")
	if cut := stacks.With("^;[truncated: memory-missing];toy_run"); cut.Total() == 0 || cut.Total() != stacks.Total() {
		t.Errorf("want each cut at its innermost toy_run:%v", stacks)
	}
}

func TestFreedFunctionLendsNoName(t *testing.T) {
	const both = "toy_run;reuse:111;repeat;toy_run;"
	toy := build(t)
	testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
		r.Enough = enough
		wantOnly(t, spinWithLines(t, &r, toy, "reuse"),
			both+"both:101;via_apple:81;with_copy;toy_run;apple:61", both+"both:102;via_berry:91;with_copy;toy_run;berry:71")
	})
}

func TestDeepRecursionIsWholeOrMarked(t *testing.T) {
	toy := build(t)
	testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
		tooDeep := r
		r.Enough = enough
		chain := "toy_run;" + strings.Repeat("descend:121;", 999) + "descend:122;repeat;toy_run;leaf:12;burn"
		wantOnly(t, spinWithLines(t, &r, toy, "1000"), chain)

		stacks := tooDeep.Spin(t, toy, "20000").With("repeat")
		if cut := stacks.With("^;[truncated: memory-missing];descend"); cut.Total() == 0 || cut.Total() != stacks.Total() {
			t.Errorf("want each cut within the recursion:%v", stacks)
		}
	})
}

func TestDumpAndCoreEqualItsOwnTraces(t *testing.T) {
	for _, linking := range []string{"-pie", "-static"} {
		t.Run(linking, func(t *testing.T) {
			cmd := exec.Command(build(t, linking), "wait")
			want := strings.Split(strings.TrimSpace(testprog.Await(t, cmd)), "\n")
			slices.Sort(want)
			pid := strconv.Itoa(cmd.Process.Pid)
			for _, target := range []string{pid, testprog.Gcore(t, pid)} {
				if got := managedTraces(t, target); !slices.Equal(got, want) {
					t.Errorf("%s gives %q, want %q", target, got, want)
				}
				stacks := testprog.Fold(testprog.Dump(t, target).Threads...)
				stacks.Want(t, 2, "nap;each;toy_run;drowsy;sleeper;block")
				stacks.Want(t, 1, "main;toy_run;rest;nap;each")
				stacks.Want(t, 1, "second_thread;toy_run;nap;each")
			}
		})
	}
}

// managedTraces gives each thread's frames as the toy prints them, in order.
func managedTraces(t *testing.T, target string) (traces []string) {
	for _, thread := range testprog.Dump(t, "--view", "managed", target).Threads {
		var frames []string
		for _, frame := range thread.Frames {
			frames = append(frames, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
		}
		traces = append(traces, strings.Join(frames, " "))
	}
	slices.Sort(traces)
	return traces
}

func TestVerifyJudgesTheNativeFrames(t *testing.T) {
	r := testprog.Succeed(t, "verify", "--format", "json", "--from", "each", "--steps", "3000", "--", build(t), "spin", "60")
	var report verify.Report
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatal(err)
	}
	if report.Steps < 3000 || report.Exact+report.Consistent != report.Steps {
		t.Errorf("%+v", report.Counts)
	}
}
