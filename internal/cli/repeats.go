package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// logsRepeats is the annotation of a command that logs repeated flags itself.
const logsRepeats = "logs repeats"

func warnOfRepeats(cmd *cobra.Command) {
	if _, logs := cmd.Annotations[logsRepeats]; logs {
		return
	}
	for _, message := range repeats(settingsOf(cmd)) {
		warnf("%s", message)
	}
}

func logRepeats(cmd *cobra.Command, log *slog.Logger) {
	for _, message := range repeats(settingsOf(cmd)) {
		log.Warn(message)
	}
}

// repeats says which flags were given more than once and can hold only one value. The help
// of every other flag says that it may repeat.
func repeats(settings []setting) (messages []string) {
	var order []*pflag.Flag
	given := map[*pflag.Flag][]string{}
	for _, s := range settings {
		if given[s.flag] == nil {
			order = append(order, s.flag)
		}
		given[s.flag] = append(given[s.flag], s.value)
	}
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
