// Package findings spells a report of verify for a failed test.
package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/verify"
)

// Describe gives the counts and the first findings.
func Describe(report *verify.Report) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%+v", report.Counts)
	findings := slices.CompactFunc(slices.Concat(report.WrongAt, report.FlaggedAt, report.UnjudgedAt), func(a, b *verify.Finding) bool {
		return a.Function == b.Function && a.End == b.End
	})
	for _, f := range findings[:min(len(findings), 8)] {
		fmt.Fprintf(&text, "\n%d at %s in %s (%s), %v:", f.Count, f.PC, f.Function, f.Instruction, f.End)
		for _, frames := range [][]verify.Frame{f.Walked, f.Actual} {
			for _, frame := range frames[:min(len(frames), f.Differs+2)][min(len(frames), max(f.Differs-2, 0)):] {
				fmt.Fprintf(&text, " %s@%s/%s", frame.Function, frame.PC, frame.Via)
			}
			text.WriteString(" |")
		}
	}
	return text.String()
}

// Add adds other to c.
func Add(c *verify.Counts, other verify.Counts) {
	c.Steps += other.Steps
	c.Exact += other.Exact
	c.Consistent += other.Consistent
	c.Flagged += other.Flagged
	c.Unjudged += other.Unjudged
	c.Wrong += other.Wrong
}
