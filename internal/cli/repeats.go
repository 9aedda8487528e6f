package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// repeatsKey is that of the repeats in the context of a command that logs them itself.
type repeatsKey struct{}

// logsRepeats is the annotation of such a command.
const logsRepeats = "logs repeats"

func warnOfRepeats(cmd *cobra.Command, args []string) {
	messages := repeats(cmd.Root(), args)
	if _, logs := cmd.Annotations[logsRepeats]; logs {
		cmd.SetContext(context.WithValue(cmd.Context(), repeatsKey{}, messages))
		return
	}
	for _, message := range messages {
		warnf("%s", message)
	}
}

func logRepeats(cmd *cobra.Command, log *slog.Logger) {
	messages, _ := cmd.Context().Value(repeatsKey{}).([]string)
	for _, message := range messages {
		log.Warn(message)
	}
}

// repeats says which flags were given more than once and can hold only one value. The help
// of every other flag says that it may repeat.
func repeats(root *cobra.Command, args []string) (messages []string) {
	cmd, args, err := root.Find(args)
	if err != nil || cmd.DisableFlagParsing {
		return nil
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
			messages = append(messages, fmt.Sprintf("--%s was given %d times and takes one value, so only the last, %q, counts", flag.Name, len(values), values[len(values)-1]))
		}
	}
	return messages
}
