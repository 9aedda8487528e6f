package hot

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Options say how much of a table to show.
type Options struct {
	Top   int // how many functions; 0 is all
	Color terminal.Color
}

// WriteShares writes a narrow table, in which long names are shortened.
func WriteShares(w io.Writer, functions []Function, total int64, color terminal.Color) {
	const nameWidth = 72
	fmt.Fprintln(w, color.Paint(terminal.Faint, "   self   total  function"))
	for _, f := range functions {
		name := []rune(terminal.Text(f.Name))
		if len(name) > nameWidth {
			// Both ends of a long C++ or Rust name say more than its middle.
			name = slices.Concat(name[:nameWidth/2], []rune("…"), name[len(name)-nameWidth/2+1:])
		}
		fmt.Fprintf(w, "%7s %7s  %s%s\n", terminal.Percent(f.Self, total), terminal.Percent(f.Total, total), string(name), f.moduleNote(color))
	}
}

func (id identity) moduleNote(color terminal.Color) string {
	if id.Module == "" || strings.HasPrefix(id.Name, id.Module+"+") {
		return ""
	}
	return "  " + color.Paint(terminal.Faint, "("+terminal.Text(id.Module)+")")
}

// WriteFunctions writes the hottest functions or, if the profile has a base, those that changed most.
func WriteFunctions(w io.Writer, p *profile.Profile, filter stack.Filter, options Options) error {
	out := bufio.NewWriter(w)
	if p.Base != nil {
		writeChanges(out, p, filter, options)
		return out.Flush()
	}
	scale := weigh(p, filter, false)
	amount := func(weight int64) string { return logical.Amount(p, weight) }
	if p.CountsSamples() {
		amount = terminal.Number
	}
	functions, width := scale.Hottest(options.Top), 0
	for _, f := range functions {
		width = max(width, len(amount(f.Self)), len(amount(f.Total)))
	}
	fmt.Fprintln(out, options.Color.Paint(terminal.Faint, fmt.Sprintf("%*s %*s  function", width+9, "self", width+9, "total")))
	for _, f := range functions {
		fmt.Fprintf(out, "%7s  %*s %7s  %*s  %s%s\n", terminal.Percent(f.Self, scale.Total), width, amount(f.Self),
			terminal.Percent(f.Total, scale.Total), width, amount(f.Total), terminal.Text(f.Name), f.moduleNote(options.Color))
	}
	return out.Flush()
}

// A change holds a function's shares of the base and of the new profile, in that order.
type change struct {
	name        string
	self, total [2]float64
}

func growth(shares [2]float64) float64 { return shares[1] - shares[0] }

func writeChanges(out io.Writer, p *profile.Profile, filter stack.Filter, options Options) {
	changes := map[string]*change{}
	for side, compared := range []*profile.Profile{p.Base, p} {
		scale := weigh(compared, filter, true)
		for number := range scale.loads {
			f := scale.function(int32(number))
			if changes[f.Name] == nil {
				changes[f.Name] = &change{name: f.Name}
			}
			whole := float64(max(scale.Total, 1))
			changes[f.Name].self[side], changes[f.Name].total[side] = 100*float64(f.Self)/whole, 100*float64(f.Total)/whole
		}
	}
	sorted := slices.SortedFunc(maps.Values(changes), func(a, b *change) int {
		return cmp.Or(cmp.Compare(math.Abs(growth(b.self)), math.Abs(growth(a.self))),
			cmp.Compare(math.Abs(growth(b.total)), math.Abs(growth(a.total))), cmp.Compare(a.name, b.name))
	})
	columns := func(shares [2]float64) string {
		return fmt.Sprintf("%s %6.1f%% %6.1f%%", paintGrowth(growth(shares), options.Color), shares[0], shares[1])
	}
	fmt.Fprintln(out, options.Color.Paint(terminal.Faint, "   self    base     new    total    base     new  function"))
	for _, c := range first(sorted, options.Top) {
		fmt.Fprintf(out, "%s  %s  %s\n", columns(c.self), columns(c.total), terminal.Text(c.name))
	}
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
