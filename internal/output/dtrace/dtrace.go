// Package dtrace writes a profile as DTrace prints an aggregation.
package dtrace

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Write writes each distinct key and then its weight, the lightest first. Threads are summed.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if p.Key.IsScalar() {
		writeScalars(out, p, filter)
	} else {
		writeStacks(out, p, filter)
	}
	return out.Flush()
}

func writeScalars(out io.Writer, p *profile.Profile, filter stack.Filter) {
	weights := map[string]int64{}
	var s stack.Stack
	for i := range p.Samples {
		s = p.Stack(p.Samples[i].Stack, filter, s.Frames)
		weights[spellScalar(s, p.Key)] += p.Weight(&p.Samples[i])
	}
	fmt.Fprintln(out)
	for _, key := range slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[a], weights[b]), cmp.Compare(a, b))
	}) {
		fmt.Fprintf(out, "%s %16d\n", key, weights[key])
	}
}

func spellScalar(s stack.Stack, key profile.Key) string {
	var lines []string
	for i := range s.Frames {
		if s.Frames[i].Guessed {
			lines = append(lines, marks.Guessed)
		}
		if s.Frames[i].Async {
			lines = append(lines, marks.Async)
		}
		lines = append(lines, spellFrame(&s.Frames[i]))
	}
	if s.End != stack.EndComplete {
		lines = append(lines, marks.Truncated(s.End))
	}
	if key == profile.KeyStackDepth || key == profile.KeyUStackDepth {
		return fmt.Sprintf(" %16s", strings.Join(lines, " "))
	}
	return fmt.Sprintf("  %-50s", cmp.Or(strings.Join(lines, " "), "0x0"))
}

func spellFrame(f *stack.Frame) string {
	module := terminal.Text(logical.ModuleName(f.Module))
	if module != "" {
		module += "`"
	}
	if profile.IsAddressName(f.Function, f.Module) {
		return fmt.Sprintf("%s%#x", module, f.Offset())
	}
	name := module + terminal.Text(f.Function)
	switch offset := int64(f.ModulePC().Addr() - f.Start); {
	case f.Inlined:
		return name + " [inlined]"
	case f.Start == 0 || offset == 0:
		return name
	default:
		return fmt.Sprintf("%s%+#x", name, offset)
	}
}
