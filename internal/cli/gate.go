package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/output/compare"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// baseFlags are those of a comparison.
type baseFlags struct {
	base   string
	gate   compare.Gate
	judges bool
}

func (f *baseFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.base, "base", "", "show what has changed since the profile in `FILE`; functions are matched by name")
	flags.Func("fail-above", "with --base, exit with status 3 if the total has grown by more than `PERCENT`, such as 10%, beyond sampling noise", f.setLimit)
	flags.Func("focus", "with --base, list and judge only the functions that match `REGEXP`, with all that they call", func(pattern string) (err error) {
		f.gate.Focus, err = regexp.Compile(pattern)
		return err
	})
}

func (f *baseFlags) setLimit(text string) error {
	// A bare 0.1 could be meant as a tenth.
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !hasSign || err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
		return errors.New("write it as a percentage, such as 10%")
	}
	f.gate.Limit = percent / 100
	f.judges = true
	return nil
}

func (f *baseFlags) check() error {
	if f.base == "" && (f.judges || f.gate.Focus != nil) {
		return usagef("--fail-above and --focus need --base")
	}
	return nil
}

// judge gives the verdict a line of its own.
func (f *baseFlags) judge(p *profile.Profile, filter stack.Filter) error {
	if !f.judges {
		return nil
	}
	filter.MaxDepth = 0 // it would hide callers from --focus
	fails, reason, err := f.gate.Judge(p, filter)
	if err != nil {
		return err
	}
	warnf("%s", reason)
	if fails {
		return exitStatus(statusGrew)
	}
	return nil
}
