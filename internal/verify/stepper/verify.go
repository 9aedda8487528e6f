//go:build linux && amd64

package stepper

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/verify"
)

// Verify runs cmd under verify.Run. It tells warn of what costs names or frames, and of a command
// that fails.
func Verify(ctx context.Context, cmd *exec.Cmd, start Options, check verify.Options, warn func(error)) (*verify.Report, error) {
	modules := objfile.NewModules(amd64.CPU{}, objfile.Options{Warn: warn})
	defer modules.Close()
	p, err := Start(ctx, cmd, modules, start)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	report, err := verify.Run(ctx, amd64.CPU{}, p, check)
	if err != nil {
		return nil, err
	}
	switch status := p.Status; {
	case status == nil || ctx.Err() != nil:
	case status.Signaled():
		warn(fmt.Errorf("%s was ended by a signal: %v", cmd.Args[0], status.Signal()))
	case status.ExitStatus() != 0:
		warn(fmt.Errorf("%s exited with status %d", cmd.Args[0], status.ExitStatus()))
	}
	if err := p.NeverStarted(); err != nil {
		return nil, fmt.Errorf("nothing was checked: %w", err)
	}
	return report, nil
}
