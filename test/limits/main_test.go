// Package limits_test takes truestack past the bounds in docs/limits.md, and has the machine fail it.
package limits_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// capped runs a script in which "truestack", and any command after "capped", has that many megabytes and 20 seconds of CPU time.
// Going over either is a crash, which fails the test.
func capped(t *testing.T, megabytes int, script string, args ...string) testprog.Result {
	t.Helper()
	// The cap counts what each of the Go runtime's threads reserves, so their number is fixed.
	define := fmt.Sprintf(`export GOMAXPROCS=2; capped() (ulimit -d %d; ulimit -t 20; exec "$@"); truestack() { capped "$0" "$@"; }; `, megabytes<<10)
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("sh", append([]string{"-c", define + script, testprog.Truestack(t)}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = testprog.TempDir(t), &stdout, &stderr
	_ = cmd.Run() // the status tells
	r := testprog.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	if r.Status < 0 || r.Status > 1 || strings.Contains(r.Stderr, "goroutine ") {
		t.Fatalf("%s: status %d\n%.1500s", script, r.Status, r.Stderr)
	}
	return r
}

// wantLine fails unless standard error is one line that holds some text.
func wantLine(t *testing.T, r testprog.Result, status int, text string) {
	t.Helper()
	if r.Status != status || !strings.Contains(r.Stderr, text) || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want status %d and one line with %q, got %d and:\n%.500s", status, text, r.Status, r.Stderr)
	}
}

// start returns the ID of a program once it has said that it is ready.
func start(t *testing.T, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	testprog.Await(t, cmd)
	return fmt.Sprint(cmd.Process.Pid)
}

func compile(t *testing.T, source string) string {
	t.Helper()
	return testprog.Compile(t, "gcc", "-O2", "-g", "-pthread", "-fno-optimize-sibling-calls", testprog.Testdata("limits", source))
}
