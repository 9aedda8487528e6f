// Package dump_test runs "truestack dump" on real processes and core files.
package dump_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) { testprog.Main(m) }

const inThread = "^;clone*;start_thread;"

func compile(t *testing.T, compiler, source string, flags ...string) string {
	t.Helper()
	return testprog.Compile(t, compiler, append([]string{"-g", "-O2", "-fno-optimize-sibling-calls", "-pthread", testprog.Testdata("dump", source)}, flags...)...)
}

// startThreads returns the process's ID once all its workers wait.
func startThreads(t *testing.T, prog, mode string, workers int) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.Command(prog, mode, fmt.Sprint(workers))
	testprog.Await(t, cmd)
	pid := fmt.Sprint(cmd.Process.Pid)
	testprog.WaitFor(t, "the workers", func() bool {
		return testprog.Fold(testprog.Dump(t, pid).Threads...).With("acquire").Total() == workers
	})
	return cmd, pid
}

func TestLiveProcess(t *testing.T) {
	for compiler, flags := range map[string][]string{"gcc": nil, "i686-linux-gnu-gcc": {"-static"}} {
		t.Run(compiler, func(t *testing.T) {
			_, pid := startThreads(t, compile(t, compiler, "threads.c", flags...), "wait", 8)
			stacks := testprog.Fold(testprog.Dump(t, pid).Threads...)
			stacks.Want(t, 1, "^;_start;*;main;keep_waking")
			for _, depth := range []int{1, 6, 11, 16} {
				stacks.Want(t, 2, "start_thread;worker;"+strings.Repeat("descend;", depth)+"acquire")
			}
			text := testprog.Succeed(t, "dump", pid).Stdout
			if strings.Count(text, "acquire [inlined] at ") != 4 || !strings.Contains(text, "threads.c:15") || !strings.Contains(text, "2 threads") {
				t.Errorf("equal stacks are not grouped, or lack their lines:\n%s", text)
			}
		})
	}
}

func TestUninterruptibleThreadDoesNotHangTheDump(t *testing.T) {
	_, pid := startThreads(t, compile(t, "gcc", "threads.c"), "stuck", 2)
	testprog.WaitFor(t, "the stuck thread", func() bool {
		return testprog.Fold(testprog.Dump(t, pid).Threads...).With("start_thread;stuck").Exact().Total() > 0
	})
}

func TestTargetSurvivesOurDeathAndLosesNoSignal(t *testing.T) {
	target, pid := startThreads(t, compile(t, "gcc", "threads.c"), "signals", 50)
	kills := 0
	testprog.WaitFor(t, "enough kills during a halt", func() bool {
		dump := exec.Command(testprog.Truestack(t), "dump", pid)
		if err := dump.Start(); err != nil {
			t.Fatal(err)
		}
		for ours := strconv.Itoa(dump.Process.Pid); inState(ours, 'Z') == 0; {
			if tracer, _ := procfs.TracerOf(target.Process.Pid); tracer != 0 {
				time.Sleep(time.Duration(kills) * 150 * time.Microsecond) // to reach each of the halt's steps
				kills++
				break
			}
		}
		_ = dump.Process.Kill()
		_ = dump.Wait()
		return kills == 40
	})
	testprog.Fold(testprog.Dump(t, pid).Threads...).Want(t, 1, "main;signal_itself")
	tasks, _ := filepath.Glob("/proc/" + pid + "/task/*/status")
	for _, task := range tasks {
		if status := testprog.ReadFile(t, task); strings.Contains(status, "stop") || !strings.Contains(status, "TracerPid:\t0\n") {
			t.Errorf("a thread is left stopped or traced:\n%.200s", status)
		}
	}
	if err := target.Process.Signal(syscall.Signal(0)); err != nil || len(tasks) != 51 {
		t.Errorf("the target has %d threads: %v", len(tasks), err)
	}
}

func TestManyThreadsWithFewDescriptors(t *testing.T) {
	_, pid := startThreads(t, compile(t, "gcc", "threads.c"), "wait", 2000)
	limited := `ulimit -n 1024 && exec "$@"`
	out := testprog.Run(t, "", "sh", "-c", limited, "sh", testprog.Truestack(t), "dump", "--format", "json", pid)
	testprog.Fold(testprog.ParseDump(t, out).Threads...).Want(t, 2000, inThread+"worker")

	// Only eBPF can do without a descriptor for each thread.
	out = testprog.Run(t, "", "sh", "-c", limited+" 2>&1 || true", "sh", "sh", "-c", `"$@"; true`, "sh", testprog.Truestack(t), "record", "--capture", "perf", "-p", pid, "-d", "100ms", "-o", "-", "--format", "folded")
	if !strings.Contains(out, "raise 'ulimit -Hn'") || strings.Count(out, "\n") != 1 {
		t.Errorf("record says:\n%s", out)
	}
}

func TestRefusals(t *testing.T) {
	testprog.Refuse(t, "no such process", "dump", "4194304")
	testprog.Refuse(t, "not a core file", "dump", testprog.WriteFile(t, "notes.txt", "hello"))
}

func TestLibrary(t *testing.T) {
	cmd, pid := startThreads(t, compile(t, "gcc", "threads.c"), "wait", 1)
	dump, err := truestack.DumpProcess(cmd.Process.Pid, truestack.Options{Filter: stack.Filter{Skip: func(f *stack.Frame) bool { return f.Function != "acquire" }}})
	if err != nil {
		t.Fatal(err)
	}
	if s := dump.Threads[1].Stack; !s.Exact() || s.Depth() != 5 || s.Frames[2].Function != "worker" {
		t.Errorf("got %+v", s)
	}
	if out := testprog.Run(t, "", testprog.BuildGo(t, "./examples/stacks"), pid); !strings.Contains(out, "  acquire "+testprog.Testdata("dump", "threads.c")+":15\n") {
		t.Errorf("the example prints:\n%s", out)
	}
}
