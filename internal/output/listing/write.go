package listing

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// ErrNoFunction reports that no stack holds any of the chosen functions.
var ErrNoFunction = errors.New("no stack holds the function")

// ErrOnlyWaker reports that they stand only after the mark of a wake.
var ErrOnlyWaker = errors.New("it only ends the waits of others, and their time is not its own")

// Options say what to list.
type Options struct {
	Chosen func(name string) bool
	Find   profile.SourceFinder
	Top    int // how many of the chosen functions; 0 is all
	Color  terminal.Color
}

type printer struct {
	*bufio.Writer
	terminal.Color
	profile *profile.Profile
	find    profile.SourceFinder
	whole   int64
}

// Write lists the chosen functions, the heaviest first.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter, options Options) error {
	parts, whole := weigh(p, filter, options.Chosen, p.OwnStack)
	if len(parts) == 0 {
		if wakers, _ := weigh(p, filter, options.Chosen, func(s *profile.Sample) profile.StackID { return s.Stack }); len(wakers) > 0 {
			return ErrOnlyWaker
		}
		return ErrNoFunction
	}
	out := printer{bufio.NewWriter(w), options.Color, p, options.Find, whole}
	for i, part := range parts {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if i == options.Top && i > 0 {
			fmt.Fprintf(out, "and %d more; --top 0 lists them all\n", len(parts)-i)
			break
		}
		out.part(part)
	}
	return out.Flush()
}

func (out printer) part(part *part) {
	source := out.heading(part)
	weighty := slices.DeleteFunc(slices.Collect(maps.Keys(part.lines)), func(line int) bool { return line == 0 })
	shown := slices.Concat(Excerpt(part.frame.StartLine, weighty, len(source.Lines)), weighty)
	slices.Sort(shown)
	width := len(logical.Figure(out.profile, part.Total))
	for _, l := range part.lines {
		width = max(width, len(logical.Figure(out.profile, l.Self)), len(logical.Figure(out.profile, l.Total)))
	}
	fmt.Fprintln(out, out.Paint(terminal.Faint, fmt.Sprintf("%*s %*s   line", width+9, "self", width+9, "total")))
	previous := 0
	for _, line := range slices.Compact(shown) {
		if previous > 0 && line > previous+1 && source.Lines != nil {
			fmt.Fprintf(out, "%*s\n", 2*width+26, "…")
		}
		previous = line
		text := ""
		if line <= len(source.Lines) {
			text = Text(source.Lines[line-1])
		}
		out.row(part.lines[line], part, width, fmt.Sprintf("%6d  %s", line, text))
	}
	if unknown := part.lines[0]; unknown != nil {
		out.row(unknown, part, width, "     ?  (code with no line)")
	}
}

func (out printer) heading(part *part) (source profile.Source) {
	frame := &part.frame
	title := out.Paint(terminal.Bold, terminal.Text(frame.Name()))
	if frame.File != "" {
		title += " in " + terminal.Text(frame.File)
		source = out.find(frame)
	}
	if module := logical.ModuleName(frame.Module); module != "" {
		title += "  " + out.Paint(terminal.Faint, "("+terminal.Text(module)+")")
	}
	fmt.Fprintln(out, title)
	trust := terminal.Percent(part.exact, part.Total) + " of that in stacks that are complete and have no guess"
	if out.profile.Unchecked {
		trust = "its stacks are another tool's, and were not checked"
	}
	fmt.Fprintf(out, "self %s, total %s; %s\n", terminal.Percent(part.Self, out.whole), terminal.Percent(part.Total, out.whole), trust)
	if source.Path != "" && source.Path != frame.File {
		fmt.Fprintf(out, "read from %s\n", terminal.Text(source.Path))
	}
	isPastEnd := source.Lines != nil && slices.Max(slices.Collect(maps.Keys(part.lines))) > len(source.Lines)
	switch warning := out.Paint(terminal.Yellow, "warning:"); {
	case frame.File == "":
		fmt.Fprintln(out, warning, "nothing gives its file and lines; build with -g, or install its debug file")
	case source.Doubt != "":
		fmt.Fprintln(out, warning, terminal.Text(frame.File+": "+source.Doubt))
	case isPastEnd:
		fmt.Fprintln(out, warning, terminal.Text(frame.File)+": it has fewer lines than the code had, so it is another version")
	}
	return source
}

// row takes a nil load for a line with no weight.
func (out printer) row(l *logical.Load, of *part, width int, text string) {
	if l == nil {
		l = &logical.Load{}
	}
	cell := func(weight int64) string {
		if weight == 0 {
			return strings.Repeat(" ", width+9)
		}
		return fmt.Sprintf("%7s  %*s", terminal.Percent(weight, out.whole), width, logical.Figure(out.profile, weight))
	}
	row := strings.TrimRight(cell(l.Self)+" "+cell(l.Total)+" "+text, " ")
	const hotShare = 10 // a tenth of the function
	if l.Total > 0 && l.Total >= of.Total/hotShare {
		row = out.Paint(terminal.Bold, row)
	}
	fmt.Fprintln(out, row)
}
