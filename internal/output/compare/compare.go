// Package compare says by how much something has changed since a profile's base, and whether sampling alone can explain that.
//
// It takes samples to come by chance, so that n of them vary by the root of n. A timer is more regular than that, so
// for CPU time the noise is never understated. What the machine itself adds from run to run is not counted.
package compare

import (
	"fmt"
	"math"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
)

// Sigmas is how many standard deviations noise can reach: 99% of it stays within them.
const Sigmas = 2.58

// A Meter turns one profile's weights into amounts.
type Meter struct {
	Amount   float64 `json:"amount"`   // for each unit of weight
	Variance float64 `json:"variance"` // of that amount
}

// A Scale puts a profile and its base in one unit.
type Scale struct {
	Base, New Meter
	Unit      string // "samples" if only their numbers can be compared
	// HasAmounts is false if the two measure different things, so that only shares can be compared.
	HasAmounts bool
}

// NewScale takes a profile that has a base.
func NewScale(p *profile.Profile) Scale {
	if p.MeasuresLike(p.Base) && !isPlain(p) {
		return Scale{Base: meterOf(p.Base), New: meterOf(p), Unit: p.Unit, HasAmounts: true}
	}
	// Nothing says at what rate plain samples were taken, so they compare only with their like.
	counted := Meter{Amount: 1, Variance: 1}
	return Scale{Base: counted, New: counted, Unit: "samples", HasAmounts: isPlain(p) && isPlain(p.Base)}
}

func isPlain(p *profile.Profile) bool { return p.Event == profile.PlainSamples || p.Event == "" }

// meterOf goes by values, which stay comparable between two rates of sampling.
func meterOf(p *profile.Profile) Meter {
	var all Estimate
	var weight, sampledWeight int64
	for i := range p.Samples {
		s := &p.Samples[i]
		own := estimateOf(p, s)
		all.add(own)
		weight += p.Weight(s)
		if own.Variance > 0 {
			sampledWeight += p.Weight(s)
		}
	}
	return Meter{Amount: all.Amount / float64(max(weight, 1)), Variance: all.Variance / float64(max(sampledWeight, 1))}
}

func estimateOf(p *profile.Profile, s *profile.Sample) Estimate {
	value, count := float64(s.Value), float64(max(s.Count, 1))
	switch {
	case isPlain(p):
		return Estimate{Amount: float64(s.Count), Variance: float64(s.Count)}
	case p.Unit == "bytes" && p.Every > 0: // it is bytes that are drawn, so a large block is certain to be seen
		return Estimate{Amount: value, Variance: value * float64(p.Every-1)}
	case p.Every == 0 || p.Event == "wall" && !wait.Is(p, s): // a timer skips nearly all of time
		return Estimate{Amount: value, Variance: value * value / count}
	}
	return Estimate{Amount: value, Variance: (1 - 1/float64(p.Every)) * value * value / count}
}

// An Estimate is an amount, as far as samples tell it.
type Estimate struct{ Amount, Variance float64 }

func (e *Estimate) add(more Estimate) {
	e.Amount += more.Amount
	e.Variance += more.Variance
}

// Of takes a sum of weights.
func (m Meter) Of(weight int64) Estimate {
	return Estimate{Amount: m.Amount * float64(weight), Variance: m.Variance * float64(max(weight, 0))}
}

// A Change is one amount in the two profiles.
type Change struct{ Base, New Estimate }

// Change takes sums of weights.
func (s Scale) Change(base, now int64) Change { return Change{s.Base.Of(base), s.New.Of(now)} }

// Growth is negative if the amount has shrunk.
func (c Change) Growth() float64 { return c.New.Amount - c.Base.Amount }

// Noise is the most growth, either way, that sampling can explain.
func (c Change) Noise() float64 { return Sigmas * math.Sqrt(c.Base.Variance+c.New.Variance) }

// IsNoise reports whether sampling can explain the change.
func (c Change) IsNoise() bool { return math.Abs(c.Growth()) <= c.Noise() }

// Exceeds reports whether the amount has grown by more than a fraction of the base's, beyond noise.
func (c Change) Exceeds(fraction float64) bool {
	allowed := Estimate{Amount: (1 + fraction) * c.Base.Amount, Variance: (1 + fraction) * (1 + fraction) * c.Base.Variance}
	excess := Change{Base: allowed, New: c.New}
	return excess.Growth() > excess.Noise()
}

// Spell gives an amount to three digits or so.
func (s Scale) Spell(amount float64) string { return logical.Rounded(amount, s.Unit) }

// SpellGrowth gives it a sign, and "~" in front if sampling can explain it.
func (s Scale) SpellGrowth(c Change) string {
	switch growth := c.Growth(); {
	case math.Abs(growth) < 0.5:
		return "0"
	case c.IsNoise():
		return "~" + signOf(growth) + s.Spell(math.Abs(growth))
	default:
		return signOf(growth) + s.Spell(math.Abs(growth))
	}
}

func signOf(growth float64) string {
	if growth < 0 {
		return "-"
	}
	return "+"
}

// Describe gives a change in full, as in "840ms → 1.29s, +450ms (+53.6% ± 14.2%)".
func (s Scale) Describe(c Change) string {
	text := fmt.Sprintf("%s → %s", s.Spell(c.Base.Amount), s.Spell(c.New.Amount))
	if s.Unit == "samples" {
		text += " samples"
	}
	text += ", " + strings.TrimPrefix(s.SpellGrowth(c), "~")
	if c.Base.Amount > 0 {
		text += fmt.Sprintf(" (%+.1f%% ± %.1f%%)", 100*c.Growth()/c.Base.Amount, 100*c.Noise()/c.Base.Amount)
	}
	if c.IsNoise() && c.Growth() != 0 {
		text += ", which sampling noise can explain"
	}
	return text
}
