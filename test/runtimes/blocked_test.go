package runtimes_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func anyNode(t *testing.T, test func(t *testing.T, node string)) {
	testprog.Each(t, "TRUESTACK_TEST_NODE", "node", test)
}

// blockedIn returns what a program has printed, and its thread that holds a function, once that sleeps.
func blockedIn(t *testing.T, cmd *exec.Cmd, view, function string) (printed string, thread testprog.DumpedThread) {
	printed = testprog.Await(t, cmd)
	testprog.WaitFor(t, "it to block in "+function, func() bool {
		thread = testprog.Dump(t, "--view", view, strconv.Itoa(cmd.Process.Pid)).Threads[0]
		return thread.State == "sleeping" && testprog.Fold(thread).With(function).Total() == 1
	})
	return printed, thread
}
