package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// A setting is one use of a flag, as it was typed.
type setting struct {
	flag  *pflag.Flag
	value string
}

type settingsKey struct{}

// noteSettings takes the arguments that have led to a command.
func noteSettings(cmd *cobra.Command, args []string) {
	found, args, err := cmd.Root().Find(args)
	if err != nil || found.DisableFlagParsing {
		return
	}
	var settings []setting
	_ = found.Flags().ParseAll(args, func(flag *pflag.Flag, value string) error { // they have been parsed once
		settings = append(settings, setting{flag, value})
		return nil
	})
	cmd.SetContext(context.WithValue(cmd.Context(), settingsKey{}, settings))
}

func settingsOf(cmd *cobra.Command) []setting {
	settings, _ := cmd.Context().Value(settingsKey{}).([]setting)
	return settings
}

var choosingFlags = []string{"thread", "process", "label", "from", "to", "exact-only", "by", "view", "skip", "hide", "bottom", "max-depth"}

// choices spells the flags that leave samples or frames out.
func choices(cmd *cobra.Command) (spelled []string) {
	for _, s := range settingsOf(cmd) {
		switch name := "--" + s.flag.Name; {
		case !slices.Contains(choosingFlags, s.flag.Name):
		case s.flag.NoOptDefVal == "":
			spelled = append(spelled, terminal.Command([]string{name, s.value}))
		default:
			if isOn, _ := strconv.ParseBool(s.value); isOn {
				spelled = append(spelled, name)
			}
		}
	}
	return spelled
}
