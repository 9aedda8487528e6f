package hot

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/compare"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Weights are those of the base and of the new profile, in that order.
type weights [2]int64

type change struct {
	name        string
	self, total weights
}

// A comparison has what all functions' changes are measured by.
type comparison struct {
	compare.Scale
	wholes weights
}

func (c comparison) share(w weights, side int) float64 {
	return 100 * float64(w[side]) / float64(max(c.wholes[side], 1))
}

func (c comparison) points(w weights) float64 { return c.share(w, 1) - c.share(w, 0) }

// size is what changes are ranked by.
func (c comparison) size(w weights) float64 {
	if c.HasAmounts {
		return math.Abs(c.Change(w[0], w[1]).Growth())
	}
	return math.Abs(c.points(w))
}

func writeChanges(out io.Writer, p *profile.Profile, filter stack.Filter, options Options) {
	c := comparison{Scale: compare.NewScale(p)}
	changes := map[string]*change{}
	for side, compared := range []*profile.Profile{p.Base, p} {
		scale := weigh(compared, filter, true)
		c.wholes[side] = scale.Total
		for number := range scale.loads {
			f := scale.function(int32(number))
			if options.Focus != nil && !options.Focus.MatchString(f.Name) {
				continue
			}
			if changes[f.Name] == nil {
				changes[f.Name] = &change{name: f.Name}
			}
			changes[f.Name].self[side] = f.Self
			changes[f.Name].total[side] = f.Total
		}
	}
	sorted := slices.SortedFunc(maps.Values(changes), func(a, b *change) int {
		return cmp.Or(cmp.Compare(c.size(b.self), c.size(a.self)), cmp.Compare(c.size(b.total), c.size(a.total)), cmp.Compare(a.name, b.name))
	})
	color := options.Color
	shares := func(w weights) string {
		return fmt.Sprintf("%s %6.1f%% %6.1f%%", paintGrowth(c.points(w), color), c.share(w, 0), c.share(w, 1))
	}
	heading := "   self    base     new    total    base     new"
	if c.HasAmounts {
		heading += "  self change total change"
	}
	fmt.Fprintln(out, color.Paint(terminal.Faint, heading+"  function"))
	for _, f := range first(sorted, options.Top) {
		fmt.Fprintf(out, "%s  %s", shares(f.self), shares(f.total))
		if c.HasAmounts {
			fmt.Fprintf(out, " %s %s", paintChange(c.Scale, f.self, color), paintChange(c.Scale, f.total, color))
		}
		fmt.Fprintf(out, "  %s\n", terminal.Text(f.name))
	}
	if c.HasAmounts {
		writeWhole(out, c.Scale, c.wholes, color)
	}
}

func writeWhole(out io.Writer, scale compare.Scale, wholes weights, color terminal.Color) {
	fmt.Fprintf(out, "\nin all: %s\n", scale.Describe(scale.Change(wholes[0], wholes[1])))
	fmt.Fprintln(out, color.Paint(terminal.Faint, "~ marks a change that sampling noise can explain"))
}

// paintGrowth takes percentage points.
func paintGrowth(points float64, color terminal.Color) string {
	switch text := fmt.Sprintf("%+7.1f", points); {
	case points >= 0.05:
		return color.Paint(terminal.Red, text)
	case points <= -0.05:
		return color.Paint(terminal.Green, text)
	default:
		return color.Paint(terminal.Faint, "    0.0")
	}
}

func paintChange(scale compare.Scale, w weights, color terminal.Color) string {
	change := scale.Change(w[0], w[1])
	switch text := fmt.Sprintf("%12s", scale.SpellGrowth(change)); {
	case change.IsNoise():
		return color.Paint(terminal.Faint, text)
	case change.Growth() > 0:
		return color.Paint(terminal.Red, text)
	default:
		return color.Paint(terminal.Green, text)
	}
}
