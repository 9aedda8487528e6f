package logical

import (
	"time"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
)

// PlainSamples is the event of a profile that does not say what it counts.
const PlainSamples = "samples"

// CountsSamples reports whether outputs with one number to a stack give the number of samples, as
// is usual for CPU time, and not the sum of their values.
func CountsSamples(p *profile.Profile) bool {
	return p.Event == "cpu" || p.Event == "" || p.Event == PlainSamples
}

// Amount spells a sum of weights for a person.
func Amount(p *profile.Profile, weight int64) string {
	switch {
	case CountsSamples(p):
		return terminal.Count(weight, "sample")
	case p.Unit == "nanoseconds":
		return time.Duration(weight).Round(time.Microsecond).String()
	case p.Unit == "bytes":
		return terminal.Count(weight, "byte")
	}
	return terminal.Number(weight)
}

// Weight returns a sample's one number.
func Weight(p *profile.Profile, sample *profile.Sample) int64 {
	if CountsSamples(p) {
		return sample.Count
	}
	return sample.Value
}
