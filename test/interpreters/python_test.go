package interpreters_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

const debianPython = "/usr/bin/python3"

func eachPython(t *testing.T, test func(t *testing.T, python string)) {
	testprog.Each(t, "TRUESTACK_TEST_PYTHON", debianPython, test)
}

func pythonFile(name string) string { return testprog.Testdata("python", name) }

func askPython(t *testing.T, python, expression string) string {
	return strings.TrimSpace(testprog.Run(t, "", python, "-c", "import sys, sysconfig; print("+expression+")"))
}

func nativeCalls(t *testing.T) string {
	return testprog.Compile(t, "gcc", "-O2", "-shared", "-fPIC", pythonFile("calls.c"))
}

func TestPythonChainsNeverCross(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		g := readCallGraph(t, pythonFile("chains.py"), "<module>")
		checkChains(t, g, false, []string{python, g.file}, "Box.__init__", "inner_items", "c2", "key", "logged.<locals>.wrapper", "größe", "fails")
	})
}

func TestPythonAtEveryInstruction(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		g := readCallGraph(t, pythonFile("chains.py"), "<module>")
		step(t, exec.Command(python, g.file, "3000"), testprog.Scaled(40_000, 200_000), g.judge)
		g.report(t, 0.01, "a3", "Box.Lid.fits", "g2", "c3", "k2", "item", "函数", "fails")
	})
}

func TestPythonStandsBetweenNativeFrames(t *testing.T) {
	const chain = "<module>;main;outer;*;call_back;*;callback;leaf"
	library := nativeCalls(t)
	eachPython(t, func(t *testing.T, python string) {
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
			r.Enough = testprog.HoldsAll(100, "leaf", "burn")
			saved := save(t, &r)
			stacks := r.Spin(t, python, pythonFile("mixed.py"), library)
			stacks.With("leaf").WantShare(t, "^;_start;*;Py_RunMain;*;"+chain, 0.98)
			stacks.With("burn").WantShare(t, "main;outer;*;call_back;burn", 0.98)
			stacks.With("main").Exact().WantNone(t, "_PyEval_Eval*", "_PyEval_Vector", "_PyObject_MakeTpCall", "_PyFunction_Vectorcall", "leaf;*;call_back")
			saved.byThread(t, stack.ViewRaw).Exact().WantSome(t, "call_back;*;_PyEval_EvalFrameDefault;callback")
			saved.byThread(t, stack.ViewManaged).Exact().WantSome(t, "<module>;main;outer;callback;leaf")
			reported, _ := testprog.Report(t, saved.path, "--debug-dir", t.TempDir())
			reported.With("main").Exact().WantNone(t, "_PyEval_Eval*", "_PyEval_Vector")
		})
	})
}

func TestPythonDumpEqualsTraceback(t *testing.T) {
	library := nativeCalls(t)
	eachPython(t, func(t *testing.T, python string) {
		for _, target := range checkOwnTraces(t, exec.Command(python, pythonFile("blocked.py"), library)) {
			threads := testprog.Dump(t, target).Threads
			testprog.Fold(threads...).Want(t, 1, "through_c;*;call_back;*;Sleeper.rest;*;block")
			var names []string
			for _, thread := range threads {
				names = append(names, thread.Name)
			}
			for _, name := range []string{"a name that is longer than the kernel's", "renamed 线程", "with a dictionary"} {
				if !slices.Contains(names, name) {
					t.Errorf("%s has the threads %q, and not %q", target, names, name)
				}
			}
		}
	})
}

func TestPythonFreedCodeLendsNoName(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		testprog.KeepCPUsBusy(t, 1)
		r := testprog.WithBPF(t, "-F", "3999", "--view", "managed")
		r.Enough = testprog.HoldsAll(150, "apple", "berry", "namesake")
		saved := save(t, &r)
		stacks := r.Spin(t, python, pythonFile("twins.py"))
		if !strings.Contains(r.Stdout, "reused") {
			t.Fatal("no address was used again, so the test shows nothing")
		}
		stacks.With("main").WantNone(t, "via_apple;*;berry", "via_berry;*;apple", "[unknown*")
		saved.each(t, func(_ profile.Thread, s stack.Stack, _ int) {
			lines := map[string][]int{"apple": {0, 1, 2}, "berry": {0, 1, 5}}
			for i, f := range s.Frames {
				if f.Function == "namesake" && i > 0 && s.Frames[i-1].Function != "spin_at_"+strconv.Itoa(f.Line) && s.Frames[i-1].Kind == f.Kind {
					t.Errorf("a line is another function's: %s", spell(s))
				}
				if allowed, isTwin := lines[f.Function]; isTwin && (f.File != f.Function+".py" || !slices.Contains(allowed, f.Line)) {
					t.Errorf("%s is at %s:%d", f.Function, f.File, f.Line)
				}
			}
		})
	})
}

func TestPythonDeepRecursionIsWholeOrMarked(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		checkDeepRecursion(t, []string{python, pythonFile("deep.py")}, "<module>;"+strings.Repeat("down;again;", 500)+"down;bottom", "2000", "--stack-limit", "8M")
	})
}

func TestPythonImportsHaveNamesAndLines(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		r := testprog.WithBPF(t, "-F", "3999")
		r.Enough = testprog.HoldsAll(100, "<module>;*;<module>;*;<module>")
		saved := save(t, &r)
		r.Spin(t, python, pythonFile("imports.py"))
		found := 0
		saved.each(t, func(_ profile.Thread, s stack.Stack, count int) {
			var modules []string
			for _, f := range s.Frames {
				if f.Function == "<module>" && strings.HasPrefix(filepath.Base(f.File), "brief") {
					modules = append(modules, filepath.Base(f.File)+":"+strconv.Itoa(f.Line))
				}
			}
			if len(modules) == 2 {
				found += count
				if !strings.HasPrefix(modules[0], "brief_inner.py:") || modules[1] != "brief_outer.py:3" {
					t.Errorf("these do not import each other: %v", modules)
				}
			}
		})
		if found == 0 {
			t.Error("no sample is in both modules")
		}
	})
}

func TestPythonThreadsCollectorAndGIL(t *testing.T) {
	const collector, gil = "(garbage collector)", "(waiting for the GIL)"
	eachPython(t, func(t *testing.T, python string) {
		runs := []string{"collect;*;" + collector, "first_work", "second_work"}
		hasGIL := askPython(t, python, "sysconfig.get_config_var('Py_GIL_DISABLED')") != "1"
		if hasGIL {
			runs = append(runs, "first_work;*;"+gil)
		}
		r := testprog.WithBPF(t, "-e", "wall")
		r.Enough = testprog.HoldsAll(1, runs...)
		saved := save(t, &r)
		r.Spin(t, python, pythonFile("threads.py"))
		stacks := saved.byThread(t, stack.ViewDefault)
		stacks.With("first_work").WantShare(t, "^;the first of two workers", 0.9)
		stacks.WantNone(t, "^;the first of two workers;*;second_work", "^;the second of two workers;*;first_work", "nap;*;time_sleep;*;"+collector)

		cmd := exec.Command(python, pythonFile("threads.py"), "300")
		testprog.Await(t, cmd)
		if hasGIL {
			testprog.WaitFor(t, "a dump with a wait for the GIL", func() bool {
				return testprog.Fold(testprog.Dump(t, strconv.Itoa(cmd.Process.Pid)).Threads...).With(gil).Total() > 0
			})
		}
	})
}

func TestPythonShortThreadsLendNoName(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		r := testprog.WithBPF(t, "-F", "3999")
		r.Enough = testprog.HoldsAll(300, "apple_work", "berry_work")
		saved := save(t, &r)
		r.Spin(t, python, pythonFile("brief.py"))
		threads := saved.byThread(t, stack.ViewManaged)
		threads.WantNone(t, "^;apple;*;berry_work", "^;berry;*;apple_work")
		threads.WantSome(t, "^;apple;*;apple_work", "^;berry;*;berry_work")
	})
}

func TestPythonThatBlockedBeforeTheRecording(t *testing.T) {
	cmd := exec.Command(testprog.Need(t, debianPython), pythonFile("blocked.py"), nativeCalls(t))
	testprog.Await(t, cmd)
	r := testprog.WithBPF(t, "-e", "offcpu")
	r.Run(t, "-p", strconv.Itoa(cmd.Process.Pid), "-d", "100ms").Exact().WantSome(t, "Thread.run;through_c;*;call_back;*;Sleeper.rest")
}

func TestPythonRealWork(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		r := testprog.WithBPF(t)
		checkRealWork(t, r.Run(t, append([]string{"--"}, testprog.PythonLibrary(python, testprog.Scaled(1, 3))...)...), "compile_file")
	})
	t.Run("numpy", func(t *testing.T) {
		r := testprog.WithBPF(t)
		r.Enough = testprog.HoldsAll(2000, "main")
		checkRealWork(t, r.Spin(t, testprog.Need(t, debianPython), pythonFile("arrays.py")), "main;*;_multiarray_umath*;callback")
	})
}

func TestPythonCoreOfADeepRecursion(t *testing.T) {
	const script = `import signal, sys
sys.setrecursionlimit(20000)
def down(n):
    if n: down(n - 1)
    print("ready", flush=True); signal.pause()
down(9999)`
	cmd := exec.Command(testprog.Need(t, debianPython), "-c", script)
	testprog.Await(t, cmd)
	thread := testprog.Dump(t, "--view", "managed", testprog.Gcore(t, strconv.Itoa(cmd.Process.Pid))).Threads[0]
	if thread.Depth != 10001 || thread.End != "complete" {
		t.Errorf("%d frames end as %s", thread.Depth, thread.End)
	}
}

func TestPythonGreenletEndsAtItsStart(t *testing.T) {
	for _, start := range []string{"exec", "fork"} {
		t.Run(start, func(t *testing.T) { checkGreenlet(t, start) })
	}
}

func checkGreenlet(t *testing.T, start string) {
	r := testprog.WithBPF(t)
	r.Enough = testprog.HoldsAll(100, "inside", "outside")
	stacks := r.Spin(t, testprog.Need(t, debianPython), pythonFile("greenlets.py"), start)
	if inside := stacks.With("inside"); inside.With("^;[truncated: no-rule];body;inside").Total() != inside.Total() {
		t.Errorf("want each cut at the greenlet's function:%v", inside)
	}
	stacks.With("outside").WantShare(t, "^;_start;*;<module>;outside", 0.98)
}
