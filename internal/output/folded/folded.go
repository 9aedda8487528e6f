// Package folded writes one line for each distinct stack, as flame graph tools read them.
package folded

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type line struct {
	names  []int32 // root first; never empty
	weight int64
	base   float64
}

// Write writes the filtered stacks, root first, with equal ones summed, in byte order. If the profile
// has a base, each line has two weights: first the base's, scaled to the same total.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	lines, names, total := collect(p, filter)
	if p.Base != nil {
		lines = appendBase(lines, &names, p.Base, filter, total)
	}
	slices.SortFunc(lines, func(a, b line) int { return compare(names.Values, a.names, b.names) })

	out := bufio.NewWriterSize(w, 64<<10)
	var text []byte
	for i, l := range lines {
		if i+1 < len(lines) && slices.Equal(l.names, lines[i+1].names) {
			lines[i+1].weight += l.weight
			lines[i+1].base += l.base
			continue
		}
		text = text[:0]
		for _, name := range l.names {
			text = append(text, names.Values[name]...)
		}
		if text[len(text)-1] = ' '; p.Base != nil {
			text = append(strconv.AppendFloat(text, l.base, 'f', 0, 64), ' ')
		}
		text = append(strconv.AppendInt(text, l.weight, 10), '\n')
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return out.Flush()
}

// collect returns a line for each sample, and the names that they use. Each name ends in ";".
func collect(p *profile.Profile, filter stack.Filter) (_ []line, _ logical.Numbering[string], total int64) {
	stacks := logical.New(p, filter)
	names := logical.NewTable(stacks, func(f *logical.Function) string {
		// The format has no escapes.
		return strings.ReplaceAll(terminal.Text(f.Name), ";", ":") + ";"
	})
	lines := make([]line, len(p.Samples))
	var ids []int32
	for i := range p.Samples {
		ids = names.Path(ids[:0], p.Samples[i].Stack)
		lines[i] = line{names: slices.Clone(ids), weight: logical.Weight(p, &p.Samples[i])}
		total += lines[i].weight
	}
	return lines, names.Numbering, total
}

func appendBase(lines []line, names *logical.Numbering[string], base *profile.Profile, filter stack.Filter, total int64) []line {
	baseLines, baseNames, baseTotal := collect(base, filter)
	for _, l := range baseLines {
		for i, name := range l.names {
			l.names[i] = names.Add(baseNames.Values[name])
		}
		lines = append(lines, line{names: l.names, base: float64(l.weight) * float64(total) / float64(max(baseTotal, 1))})
	}
	return lines
}

// compare orders two stacks as their text would be, without building it.
func compare(names []string, a, b []int32) int {
	text := func(ids []int32, i int) string {
		if i == len(ids)-1 {
			return strings.TrimSuffix(names[ids[i]], ";")
		}
		return names[ids[i]]
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return strings.Compare(text(a, i), text(b, i))
		}
	}
	return cmp.Compare(len(a), len(b))
}
