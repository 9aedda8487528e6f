// Package summary writes the short text that follows a recording.
package summary

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Options are what a summary says beyond the profile itself.
type Options struct {
	MemoryRemedy string   // what to do about stacks that end as memory-missing, which depends on the capture
	Files        []string // the files written
	Names        Names
	Color        bool
	NoFunctions  bool // they are shown elsewhere
}

const (
	hottestShown = 8
	modulesShown = 3
)

type printer struct {
	*bufio.Writer
	terminal.Color
}

func (out printer) linef(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }

// Write says how many samples there are, how far their stacks can be trusted, and what is hot.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter, options Options) error {
	out := printer{bufio.NewWriter(w), terminal.Color(options.Color)}
	t := newTally(p, filter)
	waits := rankWaits(p, filter)
	if waits != nil {
		out.leadingWait(waits)
	}
	if p.Event == profile.Heap && t.samples > 0 {
		out.heapTotals(p)
	}
	out.headline(p, t.samples+p.Inexact)
	for _, warning := range p.Warnings {
		out.linef("%s %s", out.Paint(terminal.Yellow, "warning:"), terminal.Text(warning))
	}
	if filter.View == stack.ViewAsync && !p.HasTasks() {
		out.linef("%s %s", out.Paint(terminal.Yellow, "note:"), marks.NoAwaiters)
	}
	if grain := p.WithBoundedTimes().Grain; grain > 0 {
		out.linef("%s past %s samples, their times are kept only to within %v", out.Paint(terminal.Yellow, "note:"), terminal.Number(profile.MaxTicks), grain)
	}
	if p.Inexact > 0 {
		part := terminal.Percent(p.Inexact, t.samples+p.Inexact)
		if whole := t.scale.Total + p.InexactValue; !p.CountsSamples() && whole > 0 {
			part = terminal.Percent(p.InexactValue, whole) + strings.Trim(measure(p), ",")
		}
		dropped := fmt.Sprintf("%s (%s)", terminal.Count(p.Inexact, "sample"), part)
		out.linef("--exact-only dropped %s, incomplete or with a guessed step, and kept %s", out.Paint(terminal.Yellow, dropped), terminal.Count(t.samples, "sample"))
	}
	if t.samples > 0 {
		out.ends(t, p, filter.MaxDepth, options.MemoryRemedy)
		out.unnamed(t, options.Names)
		if waits != nil {
			out.linef("")
			out.waits(waits)
		} else if p.Event == profile.Heap {
			out.holders(p, filter)
		} else if hottest := t.scale.Hottest(hottestShown); len(hottest) > 0 && !options.NoFunctions {
			out.linef("")
			hot.WriteShares(out, hottest, t.scale.Total, out.Color)
		}
	}
	hasTable := t.samples > 0 && (waits != nil || p.Event == profile.Heap)
	if hasTable && options.NoFunctions && len(options.Files) == 0 {
		out.linef("") // or the table that follows would read as further rows of this one
	}
	if len(options.Files) > 0 {
		if t.samples > 0 {
			out.linef("")
		}
		out.linef("Wrote %s", terminal.Text(strings.Join(options.Files, ", ")))
	}
	return out.Flush()
}

func (out printer) headline(p *profile.Profile, samples int64) {
	text := out.Paint(terminal.Bold, terminal.Count(samples, "sample"))
	if p.Duration >= time.Second {
		text += " in " + p.Duration.Round(100*time.Millisecond).String()
	} else if p.Duration > 0 {
		text += " in " + max(p.Duration.Round(time.Millisecond), time.Millisecond).String()
	}
	switch lost := int64(p.Lost); {
	case lost > 0:
		loss := fmt.Sprintf("%s lost (%s)", terminal.Count(lost, "sample"), terminal.Percent(lost, lost+samples))
		if p.Selected { // nothing says whose they were
			loss = terminal.Count(lost, "sample") + " lost in the whole recording"
		}
		remedy := "thin them with --every"
		if p.CountsSamples() || p.Event == "wall" {
			remedy = "lower the rate with -F"
		}
		out.linef("%s, %s: they came faster than they could be read; %s", text, out.Paint(terminal.Yellow, loss), remedy)
	case p.Unchecked || len(p.Warnings) > 0: // neither "none lost" nor a guess at the cause would be the whole truth
		out.linef("%s", text)
	case samples > 0:
		out.linef("%s, none lost", text)
	case p.CountsSamples():
		out.linef("%s: the target used almost no CPU time. Record for longer, raise the rate with -F, or see where it waits with \"truestack dump PID\".", text)
	default:
		out.linef("%s: the event %s never happened.", text, terminal.Text(p.Event))
	}
}

func (out printer) share(style terminal.Style, weight int64, t *tally) string {
	return out.Paint(style, fmt.Sprintf("%7s", terminal.Percent(weight, t.weight)))
}

func (out printer) ends(t *tally, p *profile.Profile, limit int, memoryRemedy string) {
	if p.Unchecked {
		out.linef("%s of stacks%s are not marked as cut; the file does not say whether they are right", out.share(terminal.Faint, t.complete, t), measure(p))
	} else {
		out.linef("%s of stacks%s are complete", out.share(terminal.Green, t.complete, t), measure(p))
	}
	if t.guessed > 0 {
		out.linef("%s have a guessed step, where a caller may be missing", out.share(terminal.Yellow, t.guessed, t))
	}
	if t.cut > 0 {
		out.linef("%s are shown cut at --max-depth %d, as you asked", out.share(terminal.Faint, t.cut, t), limit)
	}
	for _, c := range t.worstCauses() {
		fault := t.faults[c]
		out.linef("%s end as %s%s: %s", out.share(terminal.Yellow, fault.weight, t), c.end, fault.blame(), c.remedy(memoryRemedy))
	}
}

// measure says what shares go by, unless that is the number of samples.
func measure(p *profile.Profile) string {
	switch {
	case p.CountsSamples():
		return ""
	case p.Unit == "nanoseconds":
		return ", by time,"
	}
	return ", by weight,"
}
