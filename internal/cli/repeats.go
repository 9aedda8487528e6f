package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// warnOfRepeats says which flags were given more than once and can hold only one value. The help
// of every other flag says that it may repeat.
func warnOfRepeats(root *cobra.Command, args []string) {
	cmd, args, err := root.Find(args)
	if err != nil || cmd.DisableFlagParsing {
		return
	}
	var order []*pflag.Flag
	given := map[*pflag.Flag][]string{}
	_ = cmd.Flags().ParseAll(args, func(flag *pflag.Flag, value string) error { // they have been parsed once
		if given[flag] == nil {
			order = append(order, flag)
		}
		given[flag] = append(given[flag], value)
		return nil
	})
	for _, flag := range order {
		values := given[flag]
		mayRepeat := strings.Contains(flag.Usage, "may repeat")
		isSwitch := flag.NoOptDefVal != "" // saying "-a -a" loses nothing
		if len(values) > 1 && !mayRepeat && (!isSwitch || len(slices.Compact(slices.Clone(values))) > 1) {
			warnf("--%s was given %d times and takes one value, so only the last, %q, counts", flag.Name, len(values), values[len(values)-1])
		}
	}
}
