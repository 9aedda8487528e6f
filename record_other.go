//go:build !linux

package truestack

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
)

var errNotLinux = fmt.Errorf("recording needs Linux: %w", errors.ErrUnsupported)

func (*RecordOptions) recordCommand(context.Context, *exec.Cmd) (*Profile, error) {
	return nil, errNotLinux
}

func (*RecordOptions) recordProcess(context.Context, int) (*Profile, error) { return nil, errNotLinux }
