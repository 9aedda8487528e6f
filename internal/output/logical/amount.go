package logical

import (
	"fmt"
	"math"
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

// Figure is Amount for a column of a table.
func Figure(p *profile.Profile, weight int64) string {
	if p.CountsSamples() {
		return terminal.Number(weight)
	}
	return Amount(p, weight)
}

// Rounded spells an estimate, in one word.
func Rounded(amount float64, unit string) string {
	step, units := 1000.0, []string{"ns", "µs", "ms", "s"}
	switch unit {
	case "nanoseconds":
	case "bytes":
		step, units = 1024, []string{"B", "KiB", "MiB", "GiB", "TiB"}
	default:
		return terminal.Number(int64(math.Round(amount)))
	}
	for len(units) > 1 && amount >= step-0.5 {
		amount /= step
		units = units[1:]
	}
	if amount >= 99.95 {
		return fmt.Sprintf("%.0f%s", amount, units[0])
	}
	return fmt.Sprintf("%.3g%s", amount, units[0])
}
