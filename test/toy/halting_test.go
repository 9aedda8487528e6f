package toy_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func startAsNobody(t *testing.T, program string, args ...string) int {
	t.Helper()
	cmd := exec.Command(program, args...)
	testprog.DropPrivilege(cmd)
	testprog.Start(t, cmd)
	return cmd.Process.Pid
}

const spinning = "toy_run;spin;repeat"

func TestOnlyTheInterpreterIsHaltedAndOnlyAfterItsExec(t *testing.T) {
	// The shell never sleeps, so each time that it has left its CPU by choice was a halt.
	const script = `i=0; while [ $i -lt 150000 ]; do i=$((i+1)); done
		while read name count; do [ $name = voluntary_ctxt_switches: ] && echo $count; done </proc/$$/status
		exec "$0" spin $1`
	r := testprog.Recording{Unprivileged: true, Enough: enough}
	stacks := r.Spin(t, "sh", "-c", script, build(t))
	stacks.With("toy_run").WantShare(t, spinning, 0.95)
	var halts int
	if _, err := fmt.Sscan(r.Stdout, &halts); err != nil || halts > 20 || stacks.Without("toy_run").Total() < 50 {
		t.Errorf("the shell stopped %q times in %d samples", r.Stdout, stacks.Without("toy_run").Total())
	}
	if strings.Count(r.Stderr, "--capture ptrace") != 1 || strings.Contains(r.Stderr, "the kernel charged only") {
		t.Errorf("want one line on the capture, and no time counted twice:\n%s", r.Stderr)
	}
}

func TestRunningInterpreterIsHaltedWithoutRoot(t *testing.T) {
	r := testprog.Recording{Unprivileged: true, Enough: enough}
	r.Attach(t, startAsNobody(t, build(t), "spin", "300")).WantShare(t, spinning, 0.95)
}

func TestAgentHaltsNoInterpreter(t *testing.T) {
	pid := startAsNobody(t, build(t), "spin", "300")
	dir := testprog.WritableDir(t)
	startAsNobody(t, testprog.Truestack(t), "agent", "-p", fmt.Sprint(pid), "-F", "999", "--dir", dir, "--interval", "200ms")
	testprog.WaitFor(t, "three profiles", func() bool {
		saved, _ := filepath.Glob(filepath.Join(dir, "*.pb.gz"))
		return len(saved) >= 3
	})
	if halts, err := procfs.Sleeps(pid); err != nil || halts > 20 {
		t.Errorf("the interpreter stopped %d times: %v", halts, err)
	}
}
