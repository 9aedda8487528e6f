package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/report"
	"github.com/truestack-dev/truestack/stack"
)

// outputFlags are the flags of the commands that write a profile.
type outputFlags struct {
	outputs   []string
	format    string
	key       profile.Key
	keyGiven  bool
	exactOnly bool
	choices   []string
	sourceFlags
}

func (f *outputFlags) register(flags *pflag.FlagSet, defaults string) {
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`, in the format of its suffix: "+output.Formats()+"; may repeat"+defaults)
	flags.StringVar(&f.format, "format", "", "the format `NAME` for '-o -', which is standard output")
	flags.TextVar(&f.key, "by", profile.KeyStack, "sum samples by `KEY`: stack, ustack, kstack, caller, ucaller, stackdepth, ustackdepth, process or thread; with no -o, print the sums")
	flags.BoolVar(&f.exactOnly, "exact-only", false, "drop samples whose stack is incomplete or has a guessed step, and count them")
	f.sourceFlags.register(flags)
}

// timing returns how much of a timeline the targets need.
func (f *outputFlags) timing(targets []output.Target) profile.Timing {
	if f.key.IsOwner() {
		return max(output.Timing(targets), profile.BoundedTimes)
	}
	return output.Timing(targets)
}

// plan takes the paths to write if the user has named none. From here on, a closed pipe does not end us.
func (f *outputFlags) plan(defaults ...string) ([]output.Target, error) {
	surviveClosedPipes()
	if len(f.outputs) == 0 {
		f.outputs = defaults
		if f.keyGiven {
			f.outputs, f.format = append(f.outputs, output.Stdout), "text"
		}
	}
	targets, err := output.Plan(f.outputs, f.format)
	if errors.Is(err, output.ErrFormat) {
		err = usageError{err}
	}
	if err == nil && f.embedsSource && !slices.ContainsFunc(targets, output.Target.IsPage) {
		err = usagef("--embed-source puts source text into the page, so it needs -o FILE.html")
	}
	return targets, err
}

// surviveClosedPipes turns a write to a closed standard output or error into an error, so that the
// other outputs are still written. Unlike ignoring SIGPIPE, catching it is not inherited by a command.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// A delivery says how the writing of the outputs went.
type delivery struct {
	files   []string // those written
	written int      // counts standard output too
	failed  bool
	unread  bool // the reader of standard output left before the end, as head does
}

func (d *delivery) status() error {
	if d.failed {
		return exitStatus(statusFailure)
	}
	return nil
}

// write writes every output of a recording that it can, and the summary. A recording cannot be made
// again, so if no output takes it, it goes somewhere else.
func (f *outputFlags) write(targets []output.Target, p *profile.Profile, stacks *stackFlags, options summary.Options) error {
	if f.embedsSource {
		find, done, err := report.FindSources(p, "", report.Options{Modules: stacks.moduleOptions()}, f.places)
		if err != nil {
			return err
		}
		defer done()
		p.FindSource = find
	}
	d := f.deliver(targets, p, stacks.filter)
	summarize(withShares(p), stacks.filter, options, d.files)
	if d.written > 0 {
		return d.status()
	}
	path, err := output.Rescue(p)
	if err != nil {
		return fmt.Errorf("the recording is lost, since no other folder took it either: %w", err)
	}
	warnf("no output took the whole recording, so it is saved in %s; 'truestack report' reads and converts it", path)
	return d.status()
}

func (f *outputFlags) deliver(targets []output.Target, p *profile.Profile, filter stack.Filter) (d delivery) {
	holdHeapTight()
	p.Choices = f.choices
	for each := p; each != nil && f.exactOnly; each = each.Base {
		each.KeepExact(filter)
	}
	for _, target := range stdoutLast(targets) {
		d.note(target, target.Write(p, f.key, filter))
	}
	return d
}

// stdoutLast keeps files from waiting for a slow reader, such as a pager.
func stdoutLast(targets []output.Target) []output.Target {
	i := slices.IndexFunc(targets, func(t output.Target) bool { return t.Path == output.Stdout })
	if i < 0 {
		return targets
	}
	return slices.Concat(targets[:i], targets[i+1:], targets[i:i+1])
}

func (d *delivery) note(target output.Target, err error) {
	switch {
	case errors.Is(err, syscall.EPIPE) && target.Path == output.Stdout:
		d.unread = true
	case err != nil:
		warnf("%v", err)
		d.failed = true
	case target.Path == output.Stdout:
		d.written++
	default:
		d.written++
		d.files = append(d.files, target.Path)
	}
}

// withShares returns the part of a profile that has shares, and warns of the rest.
func withShares(p *profile.Profile) *profile.Profile {
	shown := p.WithoutNegative()
	for all, kept := p, shown; all != nil; all, kept = all.Base, kept.Base {
		if dropped := len(all.Samples) - len(kept.Samples); dropped > 0 {
			warnf("graphs and shares leave out %s with a negative sum", terminal.Count(int64(dropped), "stack"))
		}
	}
	return shown
}

func summarize(p *profile.Profile, filter stack.Filter, options summary.Options, files []string) {
	options.Files, options.Color = files, terminal.WantsColor(os.Stderr)
	options.Names.Server = unaskedDebugServer()
	if i := slices.IndexFunc(files, func(path string) bool { return strings.HasSuffix(strings.ToLower(path), ".pb.gz") }); i >= 0 {
		options.Names.Profile = files[i]
	}
	_ = summary.Write(os.Stderr, p, filter, options) // a closed standard error spoils no profile
}
