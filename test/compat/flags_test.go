//go:build linux && amd64

package compat_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/cli"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// promises returns a line for each thing that a script can rely on in a command and those below it.
func promises(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		line := fmt.Sprintf("%s --%s", cmd.CommandPath(), f.Name)
		if f.NoOptDefVal == "" {
			line += " VALUE"
		}
		// A flag may become a list, whose empty value has another spelling.
		if !slices.Contains([]string{"", "0", "0s", "[]", "false"}, f.DefValue) {
			line += " (default " + f.DefValue + ")"
		}
		lines = append(lines, line)
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
		}
	})
	for _, below := range cmd.Commands() {
		lines = append(lines, promises(below)...)
	}
	return lines
}

func TestReleasedFlagsHold(t *testing.T) {
	now := promises(cli.NewRoot())
	for line := range strings.Lines(testprog.ReadFile(t, "testdata/flags.txt")) {
		if line := strings.TrimSpace(line); !slices.Contains(now, line) {
			t.Errorf("no longer true: %s", line)
		}
	}
}
