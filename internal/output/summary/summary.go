// Package summary writes the short text that follows a recording.
package summary

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Options are what a summary says beyond the profile itself.
type Options struct {
	MemoryRemedy string   // what to do about stacks that end as memory-missing, which depends on the capture
	Files        []string // the files written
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
	out.headline(p, t.samples+p.Inexact)
	if p.Inexact > 0 {
		dropped := fmt.Sprintf("%s (%s)", terminal.Count(p.Inexact, "sample"), terminal.Percent(p.Inexact, t.samples+p.Inexact))
		out.linef("--exact-only dropped %s, incomplete or with a guessed step, and kept %s", out.Paint(terminal.Yellow, dropped), terminal.Count(t.samples, "sample"))
	}
	if t.samples > 0 {
		out.ends(t, p.Unchecked, filter.MaxDepth, options.MemoryRemedy)
		if hottest := t.scale.Hottest(hottestShown); len(hottest) > 0 && !options.NoFunctions {
			out.linef("")
			hot.WriteShares(out, hottest, t.scale.Total, out.Color)
		}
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
		remedy := "thin them with --every"
		if logical.CountsSamples(p) || p.Event == "wall" {
			remedy = "lower the rate with -F"
		}
		out.linef("%s, %s: they came faster than they could be read; %s", text, out.Paint(terminal.Yellow, loss), remedy)
	case p.Unchecked:
		out.linef("%s", text)
	case samples > 0:
		out.linef("%s, none lost", text)
	case logical.CountsSamples(p):
		out.linef("%s: the target used almost no CPU time. Record for longer, raise the rate with -F, or see where it waits with \"truestack dump PID\".", text)
	default:
		out.linef("%s: the event %s never happened.", text, terminal.Text(p.Event))
	}
}

func (out printer) ends(t *tally, unchecked bool, limit int, memoryRemedy string) {
	share := func(style terminal.Style, samples int64) string {
		return out.Paint(style, fmt.Sprintf("%7s", terminal.Percent(samples, t.samples)))
	}
	if unchecked {
		out.linef("%s of stacks are not marked as cut; the file does not say whether they are right", share(terminal.Faint, t.complete))
	} else {
		out.linef("%s of stacks are complete", share(terminal.Green, t.complete))
	}
	if t.guessed > 0 {
		out.linef("%s have a guessed step, where a caller may be missing", share(terminal.Yellow, t.guessed))
	}
	if t.cut > 0 {
		out.linef("%s are shown cut at --max-depth %d, as you asked", share(terminal.Faint, t.cut), limit)
	}
	for _, f := range t.worstFaults() {
		out.linef("%s end as %s%s: %s", share(terminal.Yellow, f.samples), f.end, f.blame(), f.remedy(memoryRemedy))
	}
}

// blame names the modules in which the walks stopped, the most common first.
func (f *fault) blame() string {
	names := slices.SortedFunc(maps.Keys(f.modules), func(a, b string) int {
		return cmp.Or(cmp.Compare(f.modules[b], f.modules[a]), cmp.Compare(a, b))
	})
	if len(names) == 0 {
		return ""
	}
	text := " in " + terminal.Text(strings.Join(names[:min(len(names), modulesShown)], ", "))
	if len(names) > modulesShown {
		text += fmt.Sprintf(" and %d more", len(names)-modulesShown)
	}
	return text
}

func (c cause) remedy(memoryRemedy string) string {
	switch {
	case c.detail == noUserStack:
		return "sampled in the kernel during exec or exit, when there is no user stack; nothing to fix"
	case c.detail == hiddenGuess:
		return "the filters hid a guessed frame and all its callers; --view raw without --hide shows them"
	case c.end == stack.EndMemoryMissing:
		return cmp.Or(memoryRemedy, "the capture did not hold the rest of the stack")
	case c.end == stack.EndNoRule:
		return "nothing describes the outermost frame; build that code with -fasynchronous-unwind-tables"
	case c.end == stack.EndBadAddress:
		return "the next step left the code or the stack; \"truestack verify\" finds wrong unwind tables"
	case c.end == stack.EndDepthLimit:
		return "the stack is deeper than a walk goes; look for runaway recursion"
	default:
		return "only addresses were recorded, and no root is among them"
	}
}
