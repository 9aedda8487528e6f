package cli

import (
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/report"
)

type reportFlags struct {
	stackFlags
	exact   exactFlag
	options report.Options
	outputs []string
	format  string
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report FILE [flags]",
		Short: "Read a saved profile: show what is hot, convert it, or compare it with another",
		Long: `Read a saved profile, whose format is known by its content. "-" is standard input.

With no -o, the hottest functions go to standard output.`,
		Example: `  truestack report truestack.pb.gz
  truestack report perf.data -o flame.html -o app.pb.gz`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := f.check(); err != nil {
				return err
			}
			return f.run(args[0])
		},
	}
	flags, o := cmd.Flags(), &f.options
	flags.StringArrayVar(&o.ELFs, "elf", nil, "take names and unwind rules from the binary `FILE`; may repeat")
	flags.StringVar(&o.Sysroot, "sysroot", "", "look for binaries under `DIR`, a copy of the recorded machine's root")
	flags.StringVar(&o.Kallsyms, "kallsyms", "", "name kernel frames from `FILE`, a copy of the recorded machine's /proc/kallsyms")
	flags.StringVarP(&o.Event, "event", "e", "", "of several events or sample types in the file, take `NAME`")
	flags.StringArrayVar(&o.Selection.Threads, "thread", nil, "keep only the `THREAD` with this ID or name, in which * is any text; may repeat")
	flags.StringArrayVar(&o.Selection.Processes, "process", nil, "keep only the `PROCESS` with this ID or name, in which * is any text; may repeat")
	flags.Func("from", "drop samples before `TIME` since the first, such as 1.5s", setTime(&o.Selection.From))
	flags.Func("to", "drop samples from `TIME` since the first on", setTime(&o.Selection.To))
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`, in the format of its suffix: "+output.Formats()+"; may repeat")
	flags.StringVar(&f.format, "format", "", "the format `NAME` for '-o -', which is standard output")
	f.register(flags)
	f.exact.register(flags)
	return cmd
}

// setTime reads a duration, or a bare number of seconds.
func setTime(to *time.Duration) func(string) error {
	return func(text string) (err error) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		*to, err = time.ParseDuration(text)
		return err
	}
}

func (f *reportFlags) check() error {
	switch s := &f.options.Selection; {
	case s.From < 0 || s.To < 0 || s.To > 0 && s.To <= s.From:
		return usagef("--from must not be negative, and --to must be later")
	case f.format != "" && len(f.outputs) == 0:
		f.outputs = []string{output.Stdout}
	}
	return f.stackFlags.check()
}

func (f *reportFlags) run(path string) error {
	targets, err := planOutputs(f.outputs, f.format)
	if err != nil {
		return err
	}
	f.options.Modules, f.options.KeepTimes = f.moduleOptions(), output.WantTimes(targets)
	p, err := report.Read(path, f.options)
	if err != nil {
		return err
	}
	f.exact.apply(p, f.filter)
	options := summary.Options{Color: terminal.WantsColor(os.Stderr)}
	return writeOutputs(targets, p, f.filter, options)
}
