package hot

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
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
	Focus *regexp.Regexp // if not nil, a comparison lists only the functions that it matches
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
	amount := func(weight int64) string { return logical.Figure(p, weight) }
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
