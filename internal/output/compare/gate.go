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
	subject := "the total"
	if g.Focus != nil {
		subject = fmt.Sprintf("what %q matches", g.Focus)
		if base == 0 && now == 0 {
			return false, "", errors.New("--focus matches no function in either profile")
		}
	}
	change := scale.Change(base, now)
	change.Base.allowForLoss(p.Base)
	change.New.allowForLoss(p)
	limit := fmt.Sprintf("%.4g%%", 100*g.Limit)
	switch described := scale.Describe(change); {
	case change.Exceeds(g.Limit):
		return true, fmt.Sprintf("%s grew by more than %s: %s", subject, limit, described), nil
	case change.Growth() > g.Limit*change.Base.Amount:
		return false, fmt.Sprintf("%s may have grown by more than %s, but too few samples show it; record for longer or raise -F: %s", subject, limit, described), nil
	default:
		return false, fmt.Sprintf("%s did not grow by more than %s: %s", subject, limit, described), nil
	}
}

func (g Gate) weigh(p *profile.Profile, filter stack.Filter) (weight int64) {
	stacks := logical.New(p, filter)
	matches := make([]bool, stacks.FunctionCount())
	for function := range matches {
		matches[function] = g.Focus != nil && g.Focus.MatchString(stacks.Describe(int32(function)).Name)
	}
	for i := range p.Samples {
		calls, _ := stacks.Stack(p.Samples[i].Stack)
		if g.Focus == nil || slices.ContainsFunc(calls, func(c logical.Call) bool { return matches[stacks.Function(c.Frame)] }) {
			weight += p.Weight(&p.Samples[i])
		}
	}
	return weight
}

// allowForLoss keeps lost samples from hiding growth. Once some have been selected, nothing says whose the lost ones were.
func (e *Estimate) allowForLoss(p *profile.Profile) {
	count, _ := p.Total()
	if p.Selected || count == 0 {
		return
	}
	factor := 1 + float64(p.Lost)/float64(count)
	e.Amount *= factor
	e.Variance *= factor * factor
}
