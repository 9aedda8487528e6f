package record_test

import (
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func recordCgroup(t *testing.T, cgroup testprog.Cgroup, flags []string, enough func(testprog.Folded) bool) testprog.Folded {
	t.Helper()
	return (&testprog.Recording{Flags: flags, Enough: enough}).Cgroup(t, cgroup.Name())
}

func TestCgroupGivesItsOldAndNewProcessesAndNoOthers(t *testing.T) {
	t.Parallel()
	cgroup, prog := testprog.NewCgroup(t, ""), knownEvents(t)
	const old, short = "_start;*;*;main;work", "_start;*;*;main;small;allocate"
	testprog.Start(t, cgroup.Command("sh", "-c", `while :; do "$0" flood 1000000; done`, prog))
	testprog.Start(t, cgroup.Command(prog, "work"))
	outside := exec.Command("sh", "-c", `while "$0" fault; do sleep 0.02; done`, prog)
	testprog.Start(t, outside)
	for _, capture := range []string{"bpf", "perf"} {
		stacks := recordCgroup(t, cgroup, []string{"--capture", capture}, func(f testprog.Folded) bool {
			return f.With(old).Total() >= 100 && f.With(short).Total() >= 100
		})
		if stacks.Share(stacks.Exact()) < 0.9 || stacks.With("fault;touch").Total() > 0 {
			t.Errorf("%s gave:%v", capture, stacks)
		}
	}
	stacks := recordCgroup(t, cgroup, []string{"-e", "tracepoint:syscalls:sys_enter_exit_group"}, func(f testprog.Folded) bool { return f.Total() >= 3 })
	// The one process that began before the recording may be gone before its mappings are read.
	if exact := stacks.Exact(); exact.With("_start").With("exit").Total() != exact.Total() || exact.Total() < stacks.Total()-1 {
		t.Errorf("want only exits:%v", stacks)
	}
}
