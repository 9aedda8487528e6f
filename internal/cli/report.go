package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/atomicfile"
	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/calltree"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/listing"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/report"
	"github.com/truestack-dev/truestack/stack"
)

type reportFlags struct {
	stackFlags
	outputFlags
	baseFlags
	options report.Options

	top     int
	tree    bool
	callers string
	source  string
	least   float64
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report FILE... [flags]",
		Short: "Read a saved profile: show what is hot, convert it, or compare it with another",
		Long: `Read a saved profile: pprof, perf.data, folded stacks, .jsonl, or a console log that holds the output
of Zephyr's "perf printbuf". The format is known by the content. "-" is standard input. Several files
are summed.

With no -o, the hottest functions go to standard output.`,
		Example: `  truestack report truestack.pb.gz
  truestack report truestack.pb.gz --callers malloc
  truestack report truestack.pb.gz --source parse_row
  truestack report truestack.pb.gz --by process
  truestack report profiles/*.pb.gz --from 14:03 --to 14:04
  truestack report perf.data -o flame.html -o app.pb.gz
  truestack report new.pb.gz --base old.pb.gz -o change.html
  truestack report new.pb.gz --base old.pb.gz --fail-above 10%
  truestack report console.log --elf zephyr.elf -o flame.svg`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.keyGiven = cmd.Flags().Changed("by") && f.listings() == 0 && !f.key.IsOwner()
			f.choices = choices(cmd)
			if err := f.check(args); err != nil {
				return err
			}
			return f.run(args)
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
	flags.Func("from", "drop what is before `TIME`: 1.5s after the first sample, or a time of day such as 14:03:07", setMoment(&o.Selection.From))
	flags.Func("to", "drop what is from `TIME` on", setMoment(&o.Selection.To))
	flags.IntVar(&f.top, "top", 20, "list `N` functions, processes or threads; 0 is all")
	flags.BoolVar(&f.tree, "tree", false, "print the call tree")
	flags.StringVar(&f.callers, "callers", "", "print the tree of the callers of `FUNCTION`, in which * is any text")
	flags.StringVar(&f.source, "source", "", "print the source of `FUNCTION`, in which * is any text, with the weight of each line")
	flags.Float64Var(&f.least, "min-percent", 0.5, "leave branches under `PERCENT` out of a tree")
	f.baseFlags.register(flags)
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

func setMoment(to *report.Moment) func(string) error {
	return func(text string) (err error) {
		*to, err = report.ParseMoment(text)
		return err
	}
}

// listings counts what has been asked for in place of the table of functions.
func (f *reportFlags) listings() (count int) {
	for _, isAsked := range []bool{f.tree, f.callers != "", f.source != ""} {
		if isAsked {
			count++
		}
	}
	return count
}

func (f *reportFlags) check(paths []string) error {
	if err := f.options.Selection.Check(); err != nil {
		return usageError{err}
	}
	stdin := slices.Index(paths, report.Stdin)
	switch {
	case f.top < 0 || f.least < 0:
		return usagef("--top and --min-percent must not be negative")
	case f.listings() > 1:
		return usagef("give one of --tree, --callers and --source")
	case f.key.IsOwner() && (f.source != "" || f.callers != ""):
		return usagef("sums by process or thread have no functions; choose one with --process or --thread")
	case f.source != "" && f.base != "":
		return usagef("--source cannot compare, since lines move from one build to the next; leave out --base")
	case stdin >= 0 && (f.base == report.Stdin || slices.Contains(paths[stdin+1:], report.Stdin)):
		return usagef("only one of the profiles can come from standard input")
	case f.format != "" && len(f.outputs) == 0:
		f.outputs = []string{output.Stdout}
	}
	return cmp.Or(f.baseFlags.check(), f.stackFlags.check())
}

func (f *reportFlags) run(paths []string) error {
	atomicfile.CleanUpOnInterrupt()
	holdHeapTight()
	targets, err := f.plan()
	if err != nil {
		return err
	}
	prints := len(targets) == 0 || f.listings() > 0
	for _, target := range targets {
		if f.base != "" && !target.Compares() {
			return usagef("%s cannot hold a comparison; with --base, write .html, .svg, .txt or .folded", target.Path)
		} else if prints && target.Path == output.Stdout {
			return usagef("the tree or the source goes to standard output, so '-o -' cannot")
		}
	}
	f.options.Modules = f.moduleOptions()
	f.options.Timing = f.timing(targets)
	f.options.WantsSources = f.embedsSource || f.source != ""
	p, err := report.Read(paths, f.options)
	if err == nil && f.base != "" {
		err = report.ReadBase(p, f.base, f.options)
	}
	if err != nil {
		return err
	}
	var find profile.SourceFinder
	if f.options.WantsSources {
		var done func()
		find, done, err = report.FindSources(p, paths[0], f.options, f.places)
		if err != nil {
			return err
		}
		defer done()
	}
	if f.embedsSource {
		p.FindSource = find
	}
	err = f.show(p, targets, prints, find, paths)
	if err != nil && !errors.Is(err, statusUnread) {
		return err
	}
	// The verdict stands even if nobody has read the table.
	return cmp.Or(f.judge(p.WithoutNegative(), f.filter), err)
}

func (f *reportFlags) show(p *profile.Profile, targets []output.Target, prints bool, find profile.SourceFinder, paths []string) error {
	d := f.deliver(targets, p, f.filter)
	if d.unread && !d.failed {
		return statusUnread
	}
	p = withShares(p)
	summarize(p, f.filter, summary.Options{NoFunctions: prints, Names: f.names(paths)}, d.files)
	if d.failed || !prints {
		return d.status()
	}
	keyed, filter := p.By(f.key, f.filter)
	err := f.print(keyed, filter, find)
	if errors.Is(err, syscall.EPIPE) {
		return statusUnread
	}
	return err
}

// names suggests the input again, if that is one file.
func (f *reportFlags) names(paths []string) summary.Names {
	names := summary.Names{Off: f.noSymbols}
	if len(paths) == 1 && paths[0] != report.Stdin {
		names.Profile = paths[0]
	}
	return names
}

// statusUnread is what a shell shows for any program whose reader has left.
const statusUnread = exitStatus(128 + syscall.SIGPIPE)

func (f *reportFlags) print(p *profile.Profile, filter stack.Filter, find profile.SourceFinder) error {
	color := terminal.Color(terminal.WantsColor(os.Stdout))
	switch {
	case f.tree:
		return hot.WriteTree(os.Stdout, calltree.TopDown(p, filter), f.least, color)
	case f.callers != "":
		tree := calltree.Callers(p, filter, func(name string) bool { return report.Matches(f.callers, name) })
		if tree.IsEmpty() {
			return noFunction(f.callers)
		}
		return hot.WriteTree(os.Stdout, tree, f.least*tree.Share(tree.Root), color)
	case f.source != "":
		chosen := func(name string) bool { return report.Matches(f.source, name) }
		err := listing.Write(os.Stdout, p, filter, listing.Options{Chosen: chosen, Find: find, Top: f.top, Color: color})
		if errors.Is(err, listing.ErrNoFunction) {
			return noFunction(f.source)
		}
		if errors.Is(err, listing.ErrOnlyWaker) {
			return fmt.Errorf("no line of %q has any weight: %w", f.source, err)
		}
		return err
	case p.Key.IsOwner() && p.Base == nil:
		return hot.WriteOwners(os.Stdout, p, hot.Options{Top: f.top, Color: color})
	}
	return hot.WriteFunctions(os.Stdout, p, filter, hot.Options{Top: f.top, Color: color, Focus: f.gate.Focus})
}

func noFunction(pattern string) error {
	return fmt.Errorf("no stack holds a function named %q; --top 0 lists them all, and * matches any text", pattern)
}
