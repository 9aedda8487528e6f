//go:build !linux || !amd64

package cli

import (
	"context"
	"errors"

	"github.com/truestack-dev/truestack/internal/verify"
)

func (*verifyFlags) verifyCommand(context.Context, []string) (*verify.Report, error) {
	return nil, errors.New("a command can be stepped only on Linux on x86-64; run it under gdbserver and use --remote")
}
