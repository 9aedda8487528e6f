package cli

import (
	"regexp"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// stackFlags are the flags of every command that shows stacks.
type stackFlags struct {
	noSymbols bool
	debugDirs []string
	filter    stack.Filter
}

func (f *stackFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.noSymbols, "no-symbols", false, "name frames by module and offset only")
	flags.StringArrayVar(&f.debugDirs, "debug-dir", nil, "also look for debug files in `DIR`; may repeat")
	flags.IntVar(&f.filter.MaxDepth, "max-depth", f.filter.MaxDepth, "show at most `N` frames of a stack, counted after the filters")
	flags.TextVar(&f.filter.View, "view", stack.ViewDefault, "the `VIEW`: default hides trampolines, managed shows only a runtime's own frames, async adds who awaits them, raw hides nothing")
	flags.Func("skip", "drop leading frames whose name matches `REGEXP`; may repeat", addPattern(&f.filter.Skip))
	flags.Func("hide", "drop all frames whose name matches `REGEXP`; may repeat", addPattern(&f.filter.Hide))
	flags.Func("bottom", "end each stack at the first frame whose name matches `REGEXP`; may repeat", addPattern(&f.filter.Bottom))
}

func (f *stackFlags) moduleOptions() objfile.Options {
	return objfile.Options{
		NoSymbols: f.noSymbols,
		Indexes:   true,
		Symbols:   symbols.Options{DebugDirs: f.debugDirs},
		Warn:      warnError,
	}
}

func (f *stackFlags) check() error {
	if f.filter.MaxDepth < 0 {
		return usagef("--max-depth must not be negative")
	}
	return nil
}

// addPattern makes a flag that may repeat: the predicate holds if any of its patterns matches.
func addPattern(predicate *func(*stack.Frame) bool) func(string) error {
	return func(pattern string) error {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return err
		}
		earlier := *predicate
		*predicate = func(frame *stack.Frame) bool {
			return re.MatchString(frame.Name()) || earlier != nil && earlier(frame)
		}
		return nil
	}
}
