package compare

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Gate decides whether a profile has grown too much since its base.
type Gate struct {
	Limit float64        // a fraction of the base's amount
	Focus *regexp.Regexp // if not nil, only the stacks that hold a matching function count
}

// Judge returns its reason as a sentence, too.
func (g Gate) Judge(p *profile.Profile, filter stack.Filter) (fails bool, reason string, err error) {
	scale := NewScale(p)
	if !scale.HasAmounts {
		return false, "", fmt.Errorf("--fail-above cannot compare %s in %s with %s in %s", p.Event, p.Unit, p.Base.Event, p.Base.Unit)
	}
	if len(p.Samples) == 0 {
		return false, "", errors.New("the new profile has no samples, so --fail-above has nothing to judge")
	}
	base, now := g.weigh(p.Base, filter), g.weigh(p, filter)
	change := Change{Base: base.counted, New: now.counted}
	subject := "the total"
	if g.Focus != nil {
		subject = fmt.Sprintf("what %q matches", g.Focus)
		if err := g.checkFocus(base, now); err != nil {
			return false, "", err
		}
	}
	limit := fmt.Sprintf("%.4g%%", 100*g.Limit)
	switch described := scale.Describe(change); {
	case change.Exceeds(g.Limit):
		return true, fmt.Sprintf("%s grew by more than %s: %s", subject, limit, described), nil
	case change.Growth() > g.Limit*change.Base.Amount:
		return false, fmt.Sprintf("%s may have grown by more than %s, but too few samples show it; record for longer, or sample more often: %s", subject, limit, described), nil
	default:
		return false, fmt.Sprintf("%s did not grow by more than %s: %s", subject, limit, described), nil
	}
}

// checkFocus refuses a verdict that may rest on missing names or callers.
func (g Gate) checkFocus(base, now side) error {
	if now.counted.Amount == 0 {
		return errors.New("--focus matches no function in the new profile; it may be misspelt or renamed, or the program may have no names")
	}
	known := Change{Base: base.counted, New: now.counted}
	possible := known
	if more := now.doubtful - base.doubtful; more > 0 {
		possible.New.Amount += more
	} else {
		possible.Base.Amount -= more
	}
	if known.Exceeds(g.Limit) != possible.Exceeds(g.Limit) {
		return errors.New("--focus cannot be judged: one profile has so many more stacks that are truncated or have a guess that their missing callers could decide")
	}
	return nil
}

// A side is what one profile gives the verdict.
type side struct {
	counted  Estimate
	doubtful float64 // the amount in stacks that do not match the focus, but may lack a frame that would
}

func (g Gate) weigh(p *profile.Profile, filter stack.Filter) (s side) {
	stacks := logical.New(p, filter)
	matches := make([]bool, stacks.FunctionCount())
	for function := range matches {
		matches[function] = g.Focus != nil && g.Focus.MatchString(stacks.Describe(int32(function)).Name)
	}
	add := func(sample *profile.Sample, isMatch, isExact bool) {
		if own := estimateOf(p, sample); g.Focus == nil || isMatch {
			s.counted.add(own)
		} else if !isExact {
			s.doubtful += own.Amount
		}
	}
	for i := range p.Samples {
		calls, end := stacks.Stack(p.Samples[i].Stack)
		add(&p.Samples[i], slices.ContainsFunc(calls, func(c logical.Call) bool { return matches[stacks.Function(c.Frame)] }), logical.IsExact(calls, end))
	}
	// Neither dropped samples nor lost ones may hide growth. Once some are selected, nothing says whose the lost ones were.
	add(&profile.Sample{Count: p.Inexact, Value: p.InexactValue}, false, false)
	if count, _ := p.Total(); !p.Selected && count > 0 {
		factor := 1 + float64(p.Lost)/float64(count+p.Inexact)
		s.counted.Amount *= factor
		s.counted.Variance *= factor * factor
	}
	return s
}
