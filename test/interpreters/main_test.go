// Package interpreters_test holds the stacks of Python, Ruby and PHP to what their sources allow, and to their own traces.
package interpreters_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// A saved is a recording's unfiltered profile, which has lines and threads.
type saved struct{ path string }

// save makes a recording write one.
func save(t *testing.T, r *testprog.Recording) saved {
	dir := testprog.WritableDir(t)
	s := saved{filepath.Join(dir, "a.pb.gz")}
	r.Flags = append(r.Flags, "-o", s.path)
	return s
}

// each visits the managed frames of each stack.
func (s saved) each(t testing.TB, visit func(thread profile.Thread, s stack.Stack, count int)) {
	p := profiletest.Open(t, s.path)
	for _, sample := range p.Samples {
		visit(p.Threads[sample.Thread], p.Stack(sample.Stack, stack.Filter{View: stack.ViewManaged}, nil), int(sample.Count))
	}
}

// byThread folds the stacks after the names of their threads.
func (s saved) byThread(t *testing.T, view stack.View) testprog.Folded {
	return profiletest.ByThread(profiletest.Open(t, s.path), view)
}

func spell(s stack.Stack) string {
	names := []string{s.End.String()}
	for _, frame := range slices.Backward(s.Frames) {
		names = append(names, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
	}
	return strings.Join(names, ";")
}

// checkRealWork wants 99.5% of the samples complete, with a name for each of the language's frames.
func checkRealWork(t *testing.T, stacks testprog.Folded, run string) {
	t.Helper()
	good := stacks.Exact().Without("[unknown*").Without("[jit]*").Without("[anon]*")
	t.Logf("%.2f%% of %d samples are complete and named", 100*stacks.Share(good), stacks.Total())
	if stacks.Share(good) < 0.995 {
		t.Errorf("want 99.5%%:%v%v%v", stacks.With("[truncated*"), stacks.With("[guessed]"), stacks.With("[unknown*"))
	}
	stacks.Exact().WantSome(t, run)
}

// checkDeepRecursion takes a command that lacks a depth, its chain at a depth of 500, and a depth past the limit with the flags for that.
func checkDeepRecursion(t *testing.T, command []string, chain, tooDeep string, flags ...string) {
	bottom := chain[strings.LastIndexByte(chain, ';')+1:]
	r := testprog.WithBPF(t, "-F", "499", "--view", "managed")
	r.Enough = testprog.HoldsAll(30, bottom)
	for folded := range r.Spin(t, append(slices.Clip(command), "500")...).With(bottom) {
		if !strings.HasPrefix(folded, chain) {
			t.Errorf("%d frames are not the 1,003 that ran: %.200s", strings.Count(folded, ";")+1, folded)
		}
	}
	r.Flags = append(r.Flags, flags...)
	for folded := range r.Spin(t, append(slices.Clip(command), tooDeep)...).With(bottom) {
		if !strings.HasPrefix(folded, "[truncated: memory-missing];") {
			t.Errorf("a stack past the limit is not marked: %.200s", folded)
		}
	}
}

// checkOwnTraces takes a program that prints a line for each thread, waits until they all block, and says
// that it is ready. A line is frames as "function@file:line", innermost first and separated by tabs.
func checkOwnTraces(t *testing.T, cmd *exec.Cmd) (targets []string) {
	t.Helper()
	want := strings.Split(strings.TrimSpace(testprog.Await(t, cmd)), "\n")
	slices.Sort(want)
	pid := strconv.Itoa(cmd.Process.Pid)
	testprog.WaitFor(t, "it to block", func() bool {
		return !slices.ContainsFunc(testprog.Dump(t, pid).Threads, func(th testprog.DumpedThread) bool { return th.State != "sleeping" })
	})
	targets = []string{pid, testprog.Gcore(t, pid)}
	for _, target := range targets {
		got := testprog.OwnTraces(testprog.Dump(t, "--view", "managed", target).Threads)
		if !slices.Equal(got, want) {
			t.Errorf("%s gives\n%s\nwant\n%s", target, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	return targets
}

// checkUnderTheAgent wants a run of frames in what the agent saves of a command.
func checkUnderTheAgent(t *testing.T, cmd *exec.Cmd, run string) {
	t.Helper()
	testprog.NeedRoot(t)
	testprog.Await(t, cmd)
	dir := t.TempDir()
	agent := testprog.StartAgent(t, nil, "-p", strconv.Itoa(cmd.Process.Pid), "-F", "999", "--dir", dir, "--interval", "1m")
	agent.Await("truestack_samples_total", 200)
	agent.Stop()
	files, _ := filepath.Glob(filepath.Join(dir, "*.pb.gz"))
	if len(files) == 0 {
		t.Fatalf("it saved nothing:\n%s", agent.Log())
	}
	saved{files[0]}.byThread(t, stack.ViewManaged).Exact().WantSome(t, run)
}
