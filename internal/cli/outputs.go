package cli

import (
	"errors"
	"os"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

func planOutputs(paths []string, format string) ([]output.Target, error) {
	targets, err := output.Plan(paths, format)
	if errors.Is(err, output.ErrFormat) {
		err = usageError{err}
	}
	return targets, err
}

// writeOutputs writes every output that it can, and the summary.
func writeOutputs(targets []output.Target, p *profile.Profile, filter stack.Filter, options summary.Options) error {
	var failure error
	for _, target := range targets {
		if err := target.Write(p, filter); err != nil {
			warnf("%v", err)
			failure = exitStatus(statusFailure)
		} else if target.Path != output.Stdout {
			options.Files = append(options.Files, target.Path)
		}
	}
	_ = summary.Write(os.Stderr, p, filter, options) // a closed standard error spoils no profile
	return failure
}
