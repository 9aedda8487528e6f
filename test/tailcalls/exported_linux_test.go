package tailcalls_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// An exported function is in two symbol tables, but its cold part is still only one way out of it.
func TestJumpFromTheColdPartOfAnExportedFunction(t *testing.T) {
	const source = `#include <stdio.h>
		#include <unistd.h>
		volatile int v;
		__attribute__((noinline, cold)) int rare(int x) { puts("ready"); fflush(stdout); while (!v) pause(); return x; }
		__attribute__((noinline)) int middle(int x) { if (x == 1) { v = 0; v = 0; return rare(x + 3); } v = x; return x * 7 + v; }
		int main(int count, char **words) { v = middle(count); return 0; }`
	cmd := exec.Command(testprog.Compile(t, "gcc", "-O2", "-g", "-rdynamic", testprog.WriteFile(t, "cold.c", source)))
	testprog.Await(t, cmd)
	testprog.Fold(testprog.Dump(t, strconv.Itoa(cmd.Process.Pid)).Threads...).Want(t, 1, "main;middle;rare")
}
