package cli

import (
	"errors"
	"os"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// outputFlags are the flags of the commands that write a profile.
type outputFlags struct {
	outputs   []string
	format    string
	key       profile.Key
	keyGiven  bool
	exactOnly bool
}

func (f *outputFlags) register(flags *pflag.FlagSet, defaults string) {
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`, in the format of its suffix: "+output.Formats()+"; may repeat"+defaults)
	flags.StringVar(&f.format, "format", "", "the format `NAME` for '-o -', which is standard output")
	flags.TextVar(&f.key, "by", profile.KeyStack, "sum samples by `KEY`: stack, ustack, kstack, caller, ucaller, stackdepth or ustackdepth; with no -o, print them as DTrace does")
	flags.BoolVar(&f.exactOnly, "exact-only", false, "drop samples whose stack is incomplete or has a guessed step, and count them")
}

// plan takes the paths to write if the user has named none.
func (f *outputFlags) plan(defaults ...string) ([]output.Target, error) {
	if len(f.outputs) == 0 {
		if f.outputs = defaults; f.keyGiven {
			f.outputs, f.format = append(f.outputs, output.Stdout), "text"
		}
	}
	targets, err := output.Plan(f.outputs, f.format)
	if errors.Is(err, output.ErrFormat) {
		err = usageError{err}
	}
	return targets, err
}

// write writes every output that it can, and the summary.
func (f *outputFlags) write(targets []output.Target, p *profile.Profile, filter stack.Filter, options summary.Options) error {
	for each := p; each != nil && f.exactOnly; each = each.Base {
		each.KeepExact(filter)
	}
	var failure error
	writeThose := func(signed bool) {
		for _, target := range targets {
			if signed != (target.IsSigned() && p.Base == nil) { // a comparison goes by shares
				continue
			}
			if err := target.Write(p, f.key, filter); err != nil {
				warnf("%v", err)
				failure = exitStatus(statusFailure)
			} else if target.Path != output.Stdout {
				options.Files = append(options.Files, target.Path)
			}
		}
	}
	writeThose(true)
	for each := p; each != nil; each = each.Base {
		if dropped := each.DropNegative(); dropped > 0 {
			warnf("graphs and shares leave out %s with a negative sum", terminal.Count(int64(dropped), "stack"))
		}
	}
	writeThose(false)
	options.Color = terminal.WantsColor(os.Stderr)
	_ = summary.Write(os.Stderr, p, filter, options) // a closed standard error spoils no profile
	return failure
}
