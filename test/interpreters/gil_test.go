package interpreters_test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestPythonDeadlockThroughTheGIL(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		cmd := exec.Command(python, pythonFile("gil.py"))
		cmd.Env = append(os.Environ(), "PYTHON_GIL=1")
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		// The waiter wakes every 5 ms, and a dump may catch it then.
		for _, source := range []func() string{func() string { return pid }, func() string { return testprog.Gcore(t, pid) }} {
			var d testprog.Dumped
			testprog.WaitFor(t, "the deadlock", func() bool {
				d = testprog.Dump(t, source())
				return len(d.Deadlocks) > 0
			})
			waits := d.Waits(nil)
			if waits["hold_mutex"] != "gil GIL by hold_gil" || waits["hold_gil"] != "mutex by hold_mutex" || !slices.Equal(d.Cycles(nil), []string{"hold_gil hold_mutex"}) {
				t.Errorf("got %q in %q", d.Cycles(nil), waits)
			}
		}
	})
}
