// Package firmware_test runs the commands on bare-metal programs in QEMU, and on processes under gdbserver.
package firmware_test

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

type result struct {
	stdout, stderr string
	status         int
}

func run(t *testing.T, stdin io.Reader, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(testprog.Truestack(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func succeed(t *testing.T, args ...string) result {
	t.Helper()
	r := run(t, nil, args...)
	if r.status != 0 {
		t.Fatalf("truestack %v: status %d\n%s%s", args, r.status, r.stdout, r.stderr)
	}
	return r
}

func eachBoard(t *testing.T, test func(*testing.T, testprog.Board)) {
	for _, board := range testprog.Boards {
		t.Run(board.Name, func(t *testing.T) {
			t.Parallel()
			test(t, board)
		})
	}
}
