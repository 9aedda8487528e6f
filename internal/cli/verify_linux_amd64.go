package cli

import (
	"context"
	"os"
	"os/exec"

	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/internal/verify/stepper"
)

func (f *verifyFlags) verifyCommand(ctx context.Context, args []string) (*verify.Report, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	return stepper.Verify(ctx, command, stepper.Options{From: f.from, After: f.after}, f.check, warnError)
}
