package interpreters_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func eachWithAwaiters(t *testing.T, test func(t *testing.T, python string)) {
	testprog.Each(t, "TRUESTACK_TEST_ASYNC_PYTHON", testprog.Tool(t, "python3.14/bin/python"), test)
}

func TestAsyncioAwaitersStandAboveTheirTask(t *testing.T) {
	const group = "^;main;TaskGroup.__aexit__;TaskGroup._aexit;[async];"
	chains := map[string]string{
		"apple_leaf": group + "apple;apple_inner;[async];apple_leaf;work;burn",
		"berry_leaf": group + "berry;[async];berry_middle;[async];berry_leaf;work;burn",
	}
	eachWithAwaiters(t, func(t *testing.T, python string) {
		r := testprog.WithBPF(t, "-F", "3999")
		r.Enough = testprog.HoldsAll(testprog.Scaled(1000, 10_000), "apple_leaf;work;burn", "berry_leaf;work;burn")
		saved := save(t, &r)
		machine := r.Spin(t, python, pythonFile("awaiting.py"))
		machine.With("Handle._run").WantNone(t, "[async]", "apple;*;apple_leaf", "[unknown*")
		saved.byThread(t, stack.ViewManaged).Exact().WantSome(t, "Handle._run;apple_leaf;work;burn")
		stacks, _ := testprog.Report(t, saved.path, "--view", "async")
		for leaf, chain := range chains {
			stacks.With(leaf+";work;burn").WantShare(t, chain, 0.99)
		}
		stacks.WantNone(t, "apple*;*;berry*", "berry*;*;apple*", "[async];work", "Handle._run;*;burn")
	})
}

func TestAsyncioThatRecordsNoAwaitersSaysSo(t *testing.T) {
	r := testprog.WithBPF(t, "--view", "async")
	r.Enough = testprog.HoldsAll(20, "burn")
	stacks := r.Spin(t, testprog.Need(t, debianPython), pythonFile("awaiting.py"))
	stacks.Exact().WantSome(t, "apple_leaf;work;burn")
	if strings.Count(r.Stderr, "Python from 3.14") != 1 {
		t.Errorf("want one line on the awaiters:\n%s", r.Stderr)
	}
}

func TestAsyncioDumpListsSuspendedTasks(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		cmd := exec.Command(python, pythonFile("awaiting.py"), "block")
		want := strings.Split(strings.TrimSpace(testprog.Await(t, cmd)), "\n")
		slices.Sort(want)
		pid := strconv.Itoa(cmd.Process.Pid)
		for _, target := range []string{pid, testprog.Gcore(t, pid)} {
			var got []string
			dumped := testprog.Dump(t, target)
			for _, task := range dumped.Tasks {
				line := []string{task.Name}
				for _, f := range task.Frames {
					line = append(line, fmt.Sprintf("%s@%s:%d", f.Function[strings.LastIndex(f.Function, ".")+1:], f.File, f.Line))
				}
				got = append(got, strings.Join(line, "\t"))
			}
			slices.Sort(got)
			if !slices.Equal(got, want) || len(dumped.Notes) > 0 {
				t.Errorf("%s gives %q and\n%s\nwant\n%s", target, dumped.Notes, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	})
}

// leavesOfTree returns the way to each leaf of what "asyncio pstree" prints, as our async view would fold it.
func leavesOfTree(tree string) (ways []string) {
	var way []string
	lines := regexp.MustCompile(`(?m)^(.*?)[└├]── +(.*)$`).FindAllStringSubmatch(tree, -1)
	for i, m := range lines {
		depth := len([]rune(m[1])) / 4
		way = append(way[:depth], m[2])
		if i+1 == len(lines) || len([]rune(lines[i+1][1]))/4 <= depth {
			ways = append(ways, regexp.MustCompile(`\(T\) [^;]*`).ReplaceAllString(strings.Join(way[1:], ";"), "[async]"))
		}
	}
	slices.Sort(ways)
	return ways
}

func TestAsyncioDumpEqualsPstree(t *testing.T) {
	eachWithAwaiters(t, func(t *testing.T, python string) {
		cmd := exec.Command(python, pythonFile("awaiting.py"), "block")
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		want := leavesOfTree(testprog.Run(t, "", python, "-X", "utf8", "-m", "asyncio", "pstree", pid))
		var got []string
		for _, task := range testprog.Dump(t, "--view", "async", pid).Tasks {
			var way []string
			for _, f := range slices.Backward(task.Frames) {
				way = append(way, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
				if f.Async {
					way = append(way, "[async]")
				}
			}
			if task.Frames[0].Function == "sleep" && task.End == "complete" {
				got = append(got, strings.Join(way, ";"))
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) || len(want) != 3 {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}
