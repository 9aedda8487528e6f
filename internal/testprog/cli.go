package testprog

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// A Result is what one run of truestack gave.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs truestack, with nothing on its standard input if stdin is nil.
func Try(t testing.TB, stdin io.Reader, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(Truestack(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Succeed runs truestack, and fails the test if that fails.
func Succeed(t testing.TB, args ...string) Result {
	t.Helper()
	r := Try(t, nil, args...)
	if r.Status != 0 {
		t.Fatalf("truestack %v: status %d\n%s%s", args, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Refuse fails the test unless truestack fails with one line that holds some text.
func Refuse(t testing.TB, want string, args ...string) {
	t.Helper()
	if r := Try(t, nil, args...); r.Status == 0 || !strings.Contains(r.Stderr, want) || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("truestack %v: want one line with %q, got status %d and:\n%s", args, want, r.Status, r.Stderr)
	}
}

// Report runs "truestack report", and returns the stacks and the standard error.
func Report(t testing.TB, args ...string) (Folded, string) {
	t.Helper()
	r := Succeed(t, append([]string{"report", "--format", "folded"}, args...)...)
	return ParseFolded(t, r.Stdout), r.Stderr
}
