package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesWithRealFlags(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, args, _ := strings.Cut(line, "truestack ")
			args, _, _ = strings.Cut(args, " | ")
			if shown, flags, err := NewRoot().Find(strings.Fields(args)); err != nil || shown.ParseFlags(flags) != nil {
				t.Errorf("the example %q does not parse", line)
			}
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(NewRoot())
}
