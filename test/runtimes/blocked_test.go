package runtimes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// blockedIn returns what a program has printed, and its thread that holds a function, once that sleeps.
func blockedIn(t *testing.T, cmd *exec.Cmd, view, function string) (printed string, thread testprog.DumpedThread) {
	printed = testprog.Await(t, cmd)
	testprog.WaitFor(t, "it to block in "+function, func() bool {
		thread = testprog.Dump(t, "--view", view, strconv.Itoa(cmd.Process.Pid)).Threads[0]
		return thread.State == "sleeping" && testprog.Fold(thread).With(function).Total() == 1
	})
	return printed, thread
}

func TestJVMThreadThatBlockedBeforeTheRecordingIsNamed(t *testing.T) {
	testprog.NeedRoot(t)
	eachJVM(t, func(t *testing.T, java []string) {
		cmd := exec.Command(java[0], append(java[1:], "Idle")...)
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		testprog.WaitFor(t, "it to block", func() bool {
			return testprog.Fold(testprog.Dump(t, pid).Threads...).With("Idle.rest;*;JVM_Sleep*;*;pthread_cond_*").Total() > 0
		})
		r := testprog.Recording{Flags: []string{"-e", "offcpu"}}
		stacks := r.Run(t, "-p", pid, "-d", "300ms")
		if got := stacks.Exact().With("JavaMain;*;Idle.main;Idle.rest;java.lang.Thread.sleep").Total(); got < 285e6 {
			t.Errorf("want 300 ms in Idle.rest:%v", stacks.With("JavaMain"))
		}
	})
}

func TestBlockedCodeHasTheLastNameInItsPerfMap(t *testing.T) {
	const chain = "main;outer;middle;inner;wait_for_ever"
	jit := filepath.Join(testprog.TempDir(t), "jit") // most writers of perf maps have no list for debuggers
	testprog.Run(t, "", "objcopy", "--strip-symbol=__jit_debug_descriptor", buildJIT(t), jit)
	cmd := exec.Command(jit, "perfmap", "wait", "0")
	testprog.Await(t, cmd)
	pid := strconv.Itoa(cmd.Process.Pid)
	path := "/tmp/perf-" + pid + ".map"
	t.Cleanup(func() { os.Remove(path) })
	lines := testprog.ReadFile(t, path)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(lines, "\n", "_earlier\n")+lines), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"live": pid, "core": testprog.Gcore(t, pid)} {
		t.Run(name, func(t *testing.T) { testprog.Fold(testprog.Dump(t, target).Threads...).Want(t, 1, chain) })
	}
	t.Run("off-CPU", func(t *testing.T) {
		testprog.NeedRoot(t)
		r := testprog.Recording{Flags: []string{"-e", "offcpu"}}
		r.Run(t, "-p", pid, "-d", "100ms").WantSome(t, chain)
	})
}
