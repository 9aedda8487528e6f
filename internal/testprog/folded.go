package testprog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Folded is a profile in the folded format: the number of samples of each stack, root first.
type Folded map[string]int

// ReadFolded reads a file in the folded format.
func ReadFolded(t testing.TB, path string) Folded {
	t.Helper()
	return ParseFolded(t, ReadFile(t, path))
}

// ParseFolded reads text in the folded format.
func ParseFolded(t testing.TB, text string) Folded {
	t.Helper()
	stacks := Folded{}
	for line := range strings.Lines(text) {
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.Atoi(strings.TrimSpace(line[space+1:]))
		if err != nil || space < 0 {
			t.Fatalf("the folded line %q is bad", line)
		}
		stacks[line[:space]] += count
	}
	return stacks
}

// Total returns the number of samples.
func (f Folded) Total() (total int) {
	for _, count := range f {
		total += count
	}
	return total
}

// Share returns the samples of part as a fraction of those of f.
func (f Folded) Share(part Folded) float64 { return float64(part.Total()) / float64(max(f.Total(), 1)) }

func (f Folded) where(keep func(stack string) bool) Folded {
	kept := Folded{}
	for stack, count := range f {
		if keep(stack) {
			kept[stack] = count
		}
	}
	return kept
}

// runPattern matches a run of frames. In it "*" is any number of frames, a name that ends in "*" is
// any name that starts so, "^" is the root's caller and "$" the leaf's callee.
func runPattern(run string) *regexp.Regexp {
	var pattern strings.Builder
	pattern.WriteString(";")
	for frame := range strings.SplitSeq(run, ";") {
		if frame == "*" {
			pattern.WriteString("(?:[^;]*;)*")
		} else if prefix, ok := strings.CutSuffix(frame, "*"); ok {
			pattern.WriteString(regexp.QuoteMeta(prefix) + "[^;]*;")
		} else {
			pattern.WriteString(regexp.QuoteMeta(frame) + ";")
		}
	}
	return regexp.MustCompile(pattern.String())
}

// With returns the stacks that hold a run of frames, such as "^;_start;*;main;outer".
func (f Folded) With(run string) Folded {
	pattern := runPattern(run)
	return f.where(func(stack string) bool { return pattern.MatchString(";^;" + stack + ";$;") })
}

// Without returns the stacks that do not hold a run of frames.
func (f Folded) Without(run string) Folded {
	with := f.With(run)
	return f.where(func(stack string) bool { return with[stack] == 0 })
}

// Exact returns the stacks that are complete and hold no guess.
func (f Folded) Exact() Folded { return f.Without("[truncated*").Without("[guessed]") }

// String lists the most frequent stacks.
func (f Folded) String() string {
	const mostStacks, longestStack = 6, 500
	stacks := make([]string, 0, len(f))
	for stack := range f {
		stacks = append(stacks, stack)
	}
	slices.SortFunc(stacks, func(a, b string) int { return cmp.Compare(f[b], f[a]) })
	var out strings.Builder
	for _, stack := range stacks[:min(len(stacks), mostStacks)] {
		fmt.Fprintf(&out, "\n%6d %.*s", f[stack], longestStack, stack)
	}
	return out.String()
}
