package logical

import (
	"time"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
)

// Amount spells a sum of weights for a person.
func Amount(p *profile.Profile, weight int64) string {
	switch {
	case p.CountsSamples():
		return terminal.Count(weight, "sample")
	case p.Unit == "nanoseconds":
		return time.Duration(weight).Round(time.Microsecond).String()
	case p.Unit == "bytes":
		return terminal.Count(weight, "byte")
	}
	return terminal.Number(weight)
}
