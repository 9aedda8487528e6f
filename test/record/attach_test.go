package record_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// spinner builds a program that spins below a function of the given name.
func spinner(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return testprog.Plain(t, append(flags, "-Douter="+name)...)
}

func TestSeveralProcessesAndNoOthers(t *testing.T) {
	var pids []int
	for _, name := range []string{"first", "second", "wrong_outsider"} {
		cmd := exec.Command(spinner(t, name), "300")
		testprog.DropPrivilege(cmd)
		testprog.Start(t, cmd)
		pids = append(pids, cmd.Process.Pid)
	}
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		r.Flags, r.Enough = append(r.Flags, "-p", fmt.Sprint(pids[0])), testprog.HoldsAll(50, "main;first;spin", "main;second;spin")
		wantNone(t, r.Attach(t, pids[1]).With("wrong_*"), "another process was sampled")
		if strings.Contains(r.Stderr, "only the last") {
			t.Errorf("got:\n%s", r.Stderr)
		}
	})
}

func TestManyThreadsTakeNoDescriptorsWithBPF(t *testing.T) {
	testprog.NeedRoot(t)
	target := exec.Command(compile(t, "crowd.c", "-pthread"), spinner(t, "in_child"), "0.02")
	testprog.Await(t, target)
	testprog.Start(t, exec.Command("sh", "-c", `while "$0" 0.02; do :; done`, spinner(t, "wrong_outsider")))
	record := func(event string, seconds float64) testprog.Folded {
		const script = `ulimit -n 1024 && exec "$0" record -o - --format folded "$@"`
		return testprog.ParseFolded(t, testprog.Run(t, "", "sh", "-c", script, testprog.Truestack(t), "-e", event, "-p", fmt.Sprint(target.Process.Pid), "-d", fmt.Sprintf("%.2fs", seconds)))
	}
	stacks := testprog.Until(t, 0.5, testprog.HoldsAll(50, "worker;spin", "in_child"), func(seconds float64) testprog.Folded { return record("cpu", seconds) })
	stacks.With("spin").Without("main").WantShare(t, "^;clone*;start_thread;worker;spin", 1)
	stacks.With("in_child").WantShare(t, startUp+"main;in_child", 1)
	wantNone(t, stacks.With("wrong_*"), "another process was sampled")

	waits := record("offcpu", 0.3)
	waits.WantShare(t, "sleeper", 0.99)
	wantNone(t, waits.With("wrong_*"), "another process was sampled")
}

func TestThreadThatBlockedEarlierIsWalkedUndisturbed(t *testing.T) {
	testprog.NeedRoot(t)
	cmd := exec.Command(compile(t, "sleepers.c", "-pthread"))
	testprog.Await(t, cmd)
	for _, capture := range []string{"bpf", "perf"} {
		r := &testprog.Recording{Flags: []string{"-e", "offcpu", "--capture", capture}}
		stacks := r.Run(t, "-p", fmt.Sprint(cmd.Process.Pid), "-d", "300ms")
		if got := stacks.Exact().With("^;clone*;start_thread;worker;blocked;epoll_wait").Total(); got < 285e6 {
			t.Errorf("%s: want 300 ms in the blocked thread:%v", capture, stacks)
		}
	}
	if said := testprog.ReadFile(t, cmd.Stdout.(*os.File).Name()); said != "ready\n" {
		t.Errorf("the target says %q", said)
	}
}

func TestRunningOutOfDescriptorsIsNamedAsTheCause(t *testing.T) {
	testprog.NeedRoot(t)
	prog, named := spinner(t, "outer"), false
	for limit := 14; limit <= 44; limit += 3 {
		said, _ := exec.Command("sh", "-c", `ulimit -n $1 && exec "$0" record -o - --format folded -- "$2" 0.05`, testprog.Truestack(t), fmt.Sprint(limit), prog).CombinedOutput()
		if strings.Contains(string(said), "deleted or replaced") || strings.Contains(string(said), "another kernel") {
			t.Errorf("with %d descriptors:\n%s", limit, said)
		}
		named = named || strings.Contains(string(said), "ulimit -Hn")
	}
	if !named {
		t.Error("no run named the limit")
	}
}

func TestChildThatCannotBeSampledIsSavedWithTheProfile(t *testing.T) {
	const source = `#include <stdio.h>
		#include <sys/prctl.h>
		#include <unistd.h>
		int main(void) {
			if (!fork()) { prctl(PR_SET_PDEATHSIG, 9); prctl(PR_SET_DUMPABLE, 0); puts("ready"); fflush(stdout); }
			pause();
		}`
	cmd := exec.Command(testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source)))
	testprog.DropPrivilege(cmd)
	testprog.Await(t, cmd)
	saved := filepath.Join(testprog.WritableDir(t), "a.pb.gz")
	unprivileged().Run(t, "-o", saved, "-p", fmt.Sprint(cmd.Process.Pid), "-d", "100ms")
	if said := testprog.Succeed(t, "report", saved).Stderr; !strings.Contains(said, "1 descendant of the target could not be sampled") {
		t.Errorf("got:\n%s", said)
	}
}

// The outer namespace is the test's own, so that the IDs which would be mistaken are of its processes.
func TestProcOfAnotherNamespaceIsNotBelieved(t *testing.T) {
	testprog.NeedRoot(t)
	prog := spinner(t, "outer")
	run := func(args ...string) string {
		nested := []string{"--pid", "--fork", "--mount-proc", "unshare", "--pid", "--fork", "sh", "-c", `"$0" "$@"; true`, testprog.Truestack(t)}
		said, _ := exec.Command(testprog.Need(t, "unshare"), append(nested, args...)...).CombinedOutput()
		return string(said)
	}
	const cause = "/proc belongs to another PID namespace"
	record := []string{"record", "-o", "-", "--format", "folded", "-d", "1s"}
	for _, args := range [][]string{{"dump", "1"}, append(record, "-p", "1")} {
		if said := run(args...); !strings.Contains(said, cause) || strings.Contains(said, "complete") {
			t.Errorf("%s says:\n%s", args[0], said)
		}
	}
	if said := run(append(record, "--", prog, "0.3")...); !strings.Contains(said, cause) || !strings.Contains(said, "main;outer;spin") {
		t.Errorf("got:\n%s", said)
	}
}
