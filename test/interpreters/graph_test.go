package interpreters_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

// A callGraph is the calls that a source file allows. It marks each with a comment on its line: "# caller > callee, …".
// A line that does not run has "# never".
type callGraph struct {
	file  string
	root  string
	calls map[call]bool
	dead  map[int]bool // by line

	samples, marked int
	seen            map[string]bool // callees
	wrong           testprog.Folded
}

type call struct {
	caller string
	line   int
	callee string
}

func readCallGraph(t testing.TB, file, root string) *callGraph {
	g := &callGraph{file: file, root: root, calls: map[call]bool{}, dead: map[int]bool{}, seen: map[string]bool{}, wrong: testprog.Folded{}}
	comment := regexp.MustCompile(`  # (.+ > .+)$`)
	for i, line := range strings.Split(testprog.ReadFile(t, file), "\n") {
		g.dead[i+1] = strings.HasSuffix(line, "  # never")
		match := comment.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		for pair := range strings.SplitSeq(match[1], ", ") {
			caller, callee, _ := strings.Cut(pair, " > ")
			g.calls[call{caller, i + 1, callee}] = true
		}
	}
	return g
}

// fresh returns the same graph with nothing judged.
func (g *callGraph) fresh() *callGraph {
	return &callGraph{file: g.file, root: g.root, calls: g.calls, dead: g.dead, seen: map[string]bool{}, wrong: testprog.Folded{}}
}

func (g *callGraph) judgeSaved(t testing.TB, recording saved) {
	recording.each(t, func(_ profile.Thread, s stack.Stack, count int) {
		if !isStartingUp(s, g.file) {
			g.judge(s, count)
		}
	})
}

// judge takes a stack in the managed view. One that is cut or guessed must still be right as far as it says.
func (g *callGraph) judge(s stack.Stack, count int) {
	g.samples += count
	isMarked := !s.Exact()
	var callee *stack.Frame
	for i := range s.Frames {
		frame := &s.Frames[i]
		if marks.IsUnknown(frame.Function) {
			isMarked = true
			callee = nil
		}
		if frame.Guessed {
			callee = nil
		}
		if frame.File != g.file || frame.Kind == stack.KindVMNative {
			continue
		}
		if callee != nil && !g.calls[call{frame.Function, frame.Line, callee.Function}] {
			g.wrong[fmt.Sprintf("%s:%d calls %s in %s", frame.Function, frame.Line, callee.Function, spell(s))] += count
		}
		if g.dead[frame.Line] {
			g.wrong["a line that never runs is in "+spell(s)] += count
		}
		g.seen[frame.Function] = true
		callee = frame
	}
	switch {
	case isMarked:
		g.marked += count
	case callee != nil && callee.Function != g.root:
		g.wrong["the root is missing from "+spell(s)] += count
	}
}

// report allows a share of the stacks to be marked, and wants some functions to have been seen.
func (g *callGraph) report(t *testing.T, mostMarked float64, functions ...string) {
	t.Helper()
	marked := float64(g.marked) / float64(max(g.samples, 1))
	t.Logf("of %d stacks, %d are impossible and %.2f%% are marked", g.samples, g.wrong.Total(), 100*marked)
	if g.wrong.Total() > 0 {
		t.Errorf("these cannot happen:%v", g.wrong)
	}
	if marked > mostMarked {
		t.Errorf("want at most %.1f%% marked", 100*mostMarked)
	}
	for _, function := range functions {
		if !g.seen[function] {
			t.Errorf("no stack holds %s", function)
		}
	}
}

// checkChains records a program of tiny functions, whose last argument is its seconds, with every CPU busy.
func checkChains(t *testing.T, g *callGraph, hasJIT bool, command []string, functions ...string) {
	check := func(t *testing.T, r testprog.Recording) {
		g := g.fresh()
		want := testprog.Scaled(5000, 100_000)
		if r.Flags[1] == "ptrace" {
			want /= 5
		}
		r.Flags = append(r.Flags, "-F", "9999")
		saved := save(t, &r)
		testprog.KeepCPUsBusy(t, 1)
		// One late halt weighs as dozens of samples, so a share near the limit is judged on more of them.
		isClose := func() bool { return g.marked > g.samples/200 && g.samples < 40_000 }
		lacksOne := func() bool {
			return g.samples < 40_000 && slices.ContainsFunc(functions, func(name string) bool { return !g.seen[name] })
		}
		for try := 1; g.samples < want || isClose() || lacksOne(); try++ {
			if try > 40 {
				t.Fatalf("there were only %d samples:\n%s", g.samples, r.Stderr)
			}
			seconds := min(try, testprog.Scaled(3, 10))
			// The program outlives the recording, since a table of lines cannot be read once it has ended.
			r.Run(t, slices.Concat([]string{"-d", fmt.Sprint(seconds, "s"), "--"}, command, []string{"600"})...)
			g.judgeSaved(t, saved)
		}
		g.report(t, 0.01, functions...)
	}
	if hasJIT && !*testprog.Full { // a JIT changes nothing in how the plan is run
		check(t, testprog.WithBPF(t))
		return
	}
	testprog.EachPlanRunner(t, check)
}

// isStartingUp holds for a stack that is complete and has not come to the file yet.
func isStartingUp(s stack.Stack, file string) bool {
	for i := range s.Frames {
		if s.Frames[i].File == file {
			return false
		}
	}
	return s.Exact()
}

func TestTheGraphRefusesWrongStacks(t *testing.T) {
	file := testprog.WriteFile(t, "a.py", "b()  # a > b\nc()  # a > c\na()  # root > a\n")
	frame := func(function string, line int) stack.Frame {
		return stack.Frame{Symbol: stack.Symbol{Function: function, File: file, Line: line}}
	}
	for name, test := range map[string]struct {
		frames []stack.Frame
		wrong  int
	}{
		"right":           {[]stack.Frame{frame("b", 9), frame("a", 1), frame("root", 3)}, 0},
		"another line":    {[]stack.Frame{frame("b", 9), frame("a", 2), frame("root", 3)}, 1},
		"a missing frame": {[]stack.Frame{frame("b", 9), frame("root", 3)}, 1},
		"a missing root":  {[]stack.Frame{frame("b", 9), frame("a", 1)}, 1},
	} {
		g := readCallGraph(t, file, "root")
		g.judge(stack.Stack{Frames: test.frames, End: stack.EndComplete}, 1)
		if g.wrong.Total() != test.wrong {
			t.Errorf("%s gives %v", name, g.wrong)
		}
	}
}
