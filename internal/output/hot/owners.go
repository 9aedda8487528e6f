package hot

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// An owner is a process while it runs one program, or a thread.
type owner struct {
	profile.Thread
	weight, complete int64
	first, last      uint64
}

// WriteOwners writes the totals of a profile that is summed by process or by thread, the heaviest first.
func WriteOwners(w io.Writer, p *profile.Profile, options Options) error {
	owners, whole := ownersOf(p)
	out := bufio.NewWriter(w)
	var figures strings.Builder
	table := tabwriter.NewWriter(&figures, 0, 0, 2, ' ', tabwriter.AlignRight)
	hasTimes := len(p.Timeline) > 0
	row := func(share, weight, complete, from, to string, ids ...string) {
		cells := []string{share, weight, complete}
		if hasTimes {
			cells = append(cells, from, to)
		}
		fmt.Fprintln(table, strings.Join(append(cells, ids...), "\t")+"\t")
	}
	names := []string{"command"}
	ids := []string{"pid", "parent"}
	if p.Key == profile.KeyThread {
		names = []string{"thread"}
		ids = []string{"tid", "pid"}
	}
	row("share", "total", "complete", "from", "to", ids...)
	shown := first(owners, options.Top)
	for _, o := range shown {
		name, ids := o.describe(p.Key)
		names = append(names, terminal.Text(name))
		complete := terminal.Percent(o.complete, o.weight)
		if p.Unchecked {
			complete = "?"
		}
		row(terminal.Percent(o.weight, whole), logical.Figure(p, o.weight), complete, seconds(o.first), seconds(o.last), ids...)
	}
	_ = table.Flush() // a builder cannot fail
	for i, line := range strings.Split(strings.TrimSuffix(figures.String(), "\n"), "\n") {
		line += "  " + names[i]
		if i == 0 {
			line = options.Color.Paint(terminal.Faint, line)
		}
		fmt.Fprintln(out, line)
	}
	if len(shown) < len(owners) {
		fmt.Fprintf(out, "and %d more; --top 0 lists them all\n", len(owners)-len(shown))
	}
	return out.Flush()
}

func (o *owner) describe(key profile.Key) (name string, ids []string) {
	id := func(n int) string {
		if n == 0 {
			return "-"
		}
		return strconv.Itoa(n)
	}
	if key == profile.KeyProcess {
		return cmp.Or(o.Command, o.Process, "-"), []string{id(o.PID), id(o.Parent)}
	}
	name = cmp.Or(o.Name, "-")
	if o.Process != "" && o.Process != o.Name {
		name += " (" + o.Process + ")"
	}
	return name, []string{id(o.TID), id(o.PID)}
}

func seconds(nanoseconds uint64) string {
	return fmt.Sprintf("%.3fs", time.Duration(nanoseconds).Seconds())
}

// ownersOf counts their times from the first sample, as --from and --to do.
func ownersOf(p *profile.Profile) (owners []*owner, whole int64) {
	known := map[profile.Thread]*owner{}
	ownerOf := make([]*owner, len(p.Samples))
	for i := range p.Samples {
		sample := &p.Samples[i]
		thread := p.Threads[sample.Thread]
		if p.Key == profile.KeyProcess {
			thread.TID = 0
			thread.Name = ""
		}
		if known[thread] == nil {
			known[thread] = &owner{Thread: thread, first: math.MaxUint64}
			owners = append(owners, known[thread])
		}
		o := known[thread]
		ownerOf[i] = o
		whole += p.Weight(sample)
		o.weight += p.Weight(sample)
		if sample.Stack.End == stack.EndComplete {
			o.complete += p.Weight(sample)
		}
	}
	for _, tick := range p.Ticks() {
		o := ownerOf[tick.Sample]
		since := tick.Time - p.Timeline[0].Time + uint64(p.Skipped)
		o.first = min(o.first, since)
		o.last = max(o.last, since+p.Length(tick))
	}
	slices.SortStableFunc(owners, func(a, b *owner) int { return cmp.Compare(b.weight, a.weight) })
	return owners, whole
}
