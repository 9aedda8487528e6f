package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/atomicfile"
	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/calltree"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/report"
	"github.com/truestack-dev/truestack/stack"
)

type reportFlags struct {
	stackFlags
	outputFlags
	options report.Options
	base    string

	top     int
	tree    bool
	callers string
	least   float64
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report FILE [flags]",
		Short: "Read a saved profile: show what is hot, convert it, or compare it with another",
		Long: `Read a saved profile: pprof, perf.data, folded stacks, .jsonl, or a console log that holds the output
of Zephyr's "perf printbuf". The format is known by the content. "-" is standard input.

With no -o, the hottest functions go to standard output.`,
		Example: `  truestack report truestack.pb.gz
  truestack report truestack.pb.gz --callers malloc
  truestack report perf.data -o flame.html -o app.pb.gz
  truestack report new.pb.gz --base old.pb.gz -o change.html
  truestack report console.log --elf zephyr.elf -o flame.svg`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.keyGiven = cmd.Flags().Changed("by") && !f.tree && f.callers == ""
			if err := f.check(args[0]); err != nil {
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
	flags.Func("label", "keep only the samples with the label `KEY=VALUE`, in whose value * is any text; may repeat", f.addLabel)
	flags.Func("from", "drop samples before `TIME` since the first, such as 1.5s", setTime(&o.Selection.From))
	flags.Func("to", "drop samples from `TIME` since the first on", setTime(&o.Selection.To))
	flags.StringVar(&f.base, "base", "", "show what has changed since the profile in `FILE`, by shares of the whole and by name")
	flags.IntVar(&f.top, "top", 20, "list `N` functions; 0 is all")
	flags.BoolVar(&f.tree, "tree", false, "print the call tree")
	flags.StringVar(&f.callers, "callers", "", "print the tree of the callers of `FUNCTION`, in which * is any text")
	flags.Float64Var(&f.least, "min-percent", 0.5, "leave branches under `PERCENT` out of a tree")
	f.stackFlags.register(flags)
	f.outputFlags.register(flags, "")
	return cmd
}

func (f *reportFlags) addLabel(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write it as KEY=VALUE")
	}
	s := &f.options.Selection
	if s.Labels == nil {
		s.Labels = map[string][]string{}
	}
	s.Labels[key] = append(s.Labels[key], value)
	return nil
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

func (f *reportFlags) check(path string) error {
	switch s := &f.options.Selection; {
	case s.From < 0 || s.To < 0 || s.To > 0 && s.To <= s.From:
		return usagef("--from must not be negative, and --to must be later")
	case f.top < 0 || f.least < 0:
		return usagef("--top and --min-percent must not be negative")
	case f.tree && f.callers != "":
		return usagef("give one of --tree and --callers")
	case path == report.Stdin && f.base == report.Stdin:
		return usagef("only one of the two profiles can come from standard input")
	case f.format != "" && len(f.outputs) == 0:
		f.outputs = []string{output.Stdout}
	}
	return f.stackFlags.check()
}

func (f *reportFlags) run(path string) error {
	atomicfile.CleanUpOnInterrupt()
	holdHeapTight()
	targets, err := f.plan()
	if err != nil {
		return err
	}
	prints := len(targets) == 0 || f.tree || f.callers != ""
	for _, target := range targets {
		if f.base != "" && !target.Compares() {
			return usagef("%s cannot hold a comparison; with --base, write .html, .svg, .txt or .folded", target.Path)
		} else if prints && target.Path == output.Stdout {
			return usagef("the tree goes to standard output, so '-o -' cannot")
		}
	}
	f.options.Modules, f.options.KeepTimes = f.moduleOptions(), output.WantTimes(targets)
	p, err := report.Read(path, f.options)
	if err == nil && f.base != "" {
		err = report.ReadBase(p, f.base, f.options)
	}
	if err != nil {
		return err
	}
	d := f.deliver(targets, p, f.filter)
	if d.unread && !d.failed {
		return statusUnread
	}
	summarize(p, f.filter, summary.Options{NoFunctions: prints, Names: f.names(path)}, d.files)
	if d.failed || !prints {
		return d.status()
	}
	err = f.print(p.By(f.key, f.filter))
	if errors.Is(err, syscall.EPIPE) {
		return statusUnread
	}
	return err
}

// names suggests the input again, unless it was standard input.
func (f *reportFlags) names(path string) summary.Names {
	if path == report.Stdin {
		path = ""
	}
	return summary.Names{Off: f.noSymbols, Profile: path}
}

// statusUnread is what a shell shows for any program whose reader has left.
const statusUnread = exitStatus(128 + syscall.SIGPIPE)

func (f *reportFlags) print(p *profile.Profile, filter stack.Filter) error {
	color := terminal.Color(terminal.WantsColor(os.Stdout))
	switch {
	case f.tree:
		return hot.WriteTree(os.Stdout, calltree.TopDown(p, filter), f.least, color)
	case f.callers != "":
		tree := calltree.Callers(p, filter, func(name string) bool { return report.Matches(f.callers, name) })
		if tree.IsEmpty() {
			return fmt.Errorf("no stack holds a function named %q; --top 0 lists them all, and * matches any text", f.callers)
		}
		return hot.WriteTree(os.Stdout, tree, f.least*tree.Share(tree.Root), color)
	}
	return hot.WriteFunctions(os.Stdout, p, filter, hot.Options{Top: f.top, Color: color})
}
