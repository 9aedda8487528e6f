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
}

// Write writes the filtered stacks, root first, with equal ones summed, in byte order.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	lines, names := collect(p, filter)
	slices.SortFunc(lines, func(a, b line) int { return compare(names, a.names, b.names) })

	out := bufio.NewWriterSize(w, 64<<10)
	var text []byte
	for i, l := range lines {
		if i+1 < len(lines) && slices.Equal(l.names, lines[i+1].names) {
			lines[i+1].weight += l.weight
			continue
		}
		text = text[:0]
		for _, name := range l.names {
			text = append(text, names[name]...)
		}
		text[len(text)-1] = ' '
		text = append(strconv.AppendInt(text, l.weight, 10), '\n')
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return out.Flush()
}

// collect returns a line for each sample, and the names that they use. Each name ends in ";".
func collect(p *profile.Profile, filter stack.Filter) ([]line, []string) {
	stacks := logical.New(p, filter)
	names := logical.NewTable(stacks, func(f *logical.Function) string {
		// The format has no escapes.
		return strings.ReplaceAll(terminal.Text(f.Name), ";", ":") + ";"
	})
	lines := make([]line, len(p.Samples))
	var ids []int32
	for i := range p.Samples {
		ids = names.Path(ids[:0], p.Samples[i].Stack)
		lines[i] = line{slices.Clone(ids), logical.Weight(p, &p.Samples[i])}
	}
	return lines, names.Values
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
