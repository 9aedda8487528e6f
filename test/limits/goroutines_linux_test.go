package limits_test

import (
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestDeepStackOfAWaitingGoroutine(t *testing.T) {
	testprog.NeedRoot(t)
	cmd := exec.Command(testprog.BuildGo(t, testprog.Testdata("limits", "parked.go")))
	testprog.Await(t, cmd)
	const waiting = "main.descend;time.Sleep"
	r := testprog.Recording{Flags: []string{"-e", "offcpu"}, Enough: func(f testprog.Folded) bool { return len(f.With(waiting)) >= 2 }}
	stacks := r.Attach(t, cmd.Process.Pid).With(waiting)
	if stacks.With("main.within").Exact().Total() == 0 || stacks.With("^;[truncated: memory-missing];main.descend").Total() == 0 {
		t.Errorf("want one whole and one cut:%v", stacks)
	}
	stacks.WantNone(t, "main.past")
}
