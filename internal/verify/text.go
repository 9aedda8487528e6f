package verify

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// How much of each list the text shows. JSON has all of it.
const (
	maxWithStacks = 5
	maxBrief      = 5
	maxStackLines = 8
)

// Percent formats a share. It rounds down, so that only a whole is 100%.
func Percent(part, whole int64) string {
	return fmt.Sprintf("%.3f%%", math.Floor(1e5*float64(part)/float64(max(whole, 1)))/1e3)
}

// WriteText writes the report for a person to read.
func (r *Report) WriteText(out io.Writer, color terminal.Color) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "%s in %s, walked by %s\n\n", terminal.Count(r.Steps, "instruction"), terminal.Count(int64(r.Threads), "thread"), r.Unwinder)
	for _, line := range []struct {
		name, meaning string
		count         int64
		always        bool
		style         terminal.Style
	}{
		{"exact", "equal to the calls that ran", r.Exact, true, terminal.Green},
		{"consistent", "equal to the calls that were seen; older frames agree from walk to walk", r.Consistent, false, terminal.Green},
		{"flagged", "right up to where the stack says that it is cut or guessed", r.Flagged, true, terminal.Yellow},
		{"unjudged", "different beyond a switch of stacks or a rewritten return address", r.Unjudged, false, terminal.Yellow},
		{"wrong", "different, and the stack does not say so", r.Wrong, true, terminal.Red},
	} {
		figures := fmt.Sprintf("%-10s %10d %9s", line.name, line.count, Percent(line.count, r.Steps))
		if line.count > 0 {
			figures = color.Paint(line.style, figures)
		}
		if line.count > 0 || line.always {
			fmt.Fprintf(w, "  %s  %s\n", figures, line.meaning)
		}
	}
	if tail := r.TailCalls; tail.Recovered > 0 {
		fmt.Fprintf(w, "\n  Their stacks have %s from tail calls, of which %d did not happen.\n", terminal.Count(tail.Recovered, "frame"), tail.Wrong)
	}
	r.writeCounts(w, "module", r.Modules)
	r.writeCounts(w, "via", r.Via)
	writeFindings(w, color.Paint(terminal.Yellow, "Flagged most often at:"), r.FlaggedAt[:min(maxBrief, len(r.FlaggedAt))])
	writeFindings(w, color.Paint(terminal.Yellow, "Unjudged most often at:"), r.UnjudgedAt[:min(maxBrief, len(r.UnjudgedAt))])
	writeFindings(w, color.Paint(terminal.Yellow, "The table is wrong, and analysis found the right caller, at:"), r.RepairedAt)
	for _, f := range r.WrongAt[:min(maxWithStacks, len(r.WrongAt))] {
		f.writeStacks(w, color)
	}
	if len(r.WrongAt) > maxWithStacks {
		writeFindings(w, color.Paint(terminal.Red, "Also wrong (--format json has their stacks) at:"), r.WrongAt[maxWithStacks:])
	}
	return w.Flush()
}

func (r *Report) writeCounts(w io.Writer, heading string, rows map[string]*Counts) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, cells ...any) {
		for i, cell := range cells {
			if unused := i == 2 && r.Consistent == 0 || i == 4 && r.Unjudged == 0; !unused {
				fmt.Fprintf(table, "%v\t", cell)
			}
		}
		fmt.Fprintf(table, "  %s\n", terminal.Text(name))
	}
	fmt.Fprintln(w)
	row(heading, "steps", "exact", "consistent", "flagged", "unjudged", "wrong")
	for _, name := range slices.SortedFunc(maps.Keys(rows), func(a, b string) int {
		return cmp.Or(cmp.Compare(rows[b].Steps, rows[a].Steps), cmp.Compare(a, b))
	}) {
		c := rows[name]
		row(name, c.Steps, c.Exact, c.Consistent, c.Flagged, c.Unjudged, c.Wrong)
	}
	_ = table.Flush() // the buffer keeps the error
}

func writeFindings(w io.Writer, heading string, findings []*Finding) {
	if len(findings) > 0 {
		fmt.Fprintf(w, "\n%s\n", heading)
	}
	for _, f := range findings {
		var notes []string
		if f.outcome.verdict == flagged && f.Via == stack.ViaGuess.String() {
			notes = append(notes, "guessed")
		} else if f.outcome.verdict == flagged {
			notes = append(notes, f.End.String())
		}
		if f.TableAtFault && f.outcome.verdict != exact {
			notes = append(notes, "the table is at fault")
		}
		line := fmt.Sprintf("%8d  %s: %s", f.Count, f.label(), f.Instruction)
		if len(notes) > 0 {
			line += "  [" + strings.Join(notes, "; ") + "]"
		}
		fmt.Fprintln(w, line)
	}
}

func (f *Finding) writeStacks(w io.Writer, color terminal.Color) {
	fmt.Fprintf(w, "\n%s %s: %s\n", color.Paint(terminal.Red, "Wrong "+terminal.Count(f.Count, "time")+" at"), f.label(), f.Instruction)
	if f.File != "" {
		fmt.Fprintf(w, "  %s:%d\n", terminal.Text(f.File), f.Line)
	}
	if f.TableAtFault {
		fmt.Fprintln(w, "  The binary's own unwind table is at fault.")
	} else {
		fmt.Fprintln(w, "  No unwind table is at fault.")
	}
	first := max(0, f.Differs-maxStackLines/2)
	for _, list := range []struct {
		name   string
		frames []Frame
	}{{"walked (" + f.End.String() + ")", f.Walked}, {"actual", f.Actual}} {
		fmt.Fprintf(w, "  %s:\n", list.name)
		for i, frame := range list.frames {
			if i == first+maxStackLines {
				fmt.Fprintf(w, "      and %d more\n", len(list.frames)-i)
				break
			}
			if i == 0 || i >= first {
				mark := " "
				if i == f.Differs {
					mark = color.Paint(terminal.Red, ">")
				}
				fmt.Fprintf(w, "  %s #%-2d %s\n", mark, i, strings.TrimSpace(frame.label()+"  "+frame.Via))
			}
		}
	}
}

func (f *Frame) label() string {
	if f.Module == "" {
		return f.PC
	}
	return terminal.Text(strings.TrimSpace(fmt.Sprintf("%s (%s %s)", f.Function, path.Base(f.Module), f.Address)))
}
