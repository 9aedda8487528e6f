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

// Want fails the test unless exactly that many stacks are exact and hold a run of frames.
func (f Folded) Want(t testing.TB, count int, run string) {
	t.Helper()
	if got := f.With(run).Exact().Total(); got != count {
		t.Errorf("want %d exact stacks with %s, got %d of:%v", count, run, got, f)
	}
}

// WantNone is stricter than Want: a wrong name is wrong in a stack that is cut or guessed, too.
func (f Folded) WantNone(t testing.TB, runs ...string) {
	t.Helper()
	for _, run := range runs {
		if found := f.With(run); found.Total() > 0 {
			t.Errorf("%d of %d samples hold %s:%v", found.Total(), f.Total(), run, found)
		}
	}
}

// WantShare fails the test unless at least that share of the samples are exact and hold a run of frames.
func (f Folded) WantShare(t testing.TB, run string, least float64) {
	t.Helper()
	share := f.Share(f.With(run).Exact())
	t.Logf("%.2f%% of %d samples are exact and hold %s", 100*share, f.Total(), run)
	if share < least {
		t.Errorf("want %.1f%%; these are not:%v%v", 100*least, f.Without(run), f.With(run).With("[*"))
	}
}

// WantSome fails the test unless each run of frames is in some stack.
func (f Folded) WantSome(t testing.TB, runs ...string) {
	t.Helper()
	for _, run := range runs {
		if f.With(run).Total() == 0 {
			t.Errorf("no stack holds %s:%v", run, f)
		}
	}
}
