package listing

import (
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/terminal"
)

const (
	context    = 4  // lines on each side of one that has weight
	longestGap = 24 // lines with no weight that are shown all the same
	longest    = 500
)

// Excerpt returns the numbers of the lines to show of a function, in order. Nothing says where one ends.
// It takes the line where it is declared, or 0, and those with weight.
func Excerpt(declared int, weighty []int, fileLength int) (lines []int) {
	anchors := slices.Sorted(slices.Values(weighty))
	first := 1
	if len(anchors) > 0 && 0 < declared && declared <= anchors[0] {
		anchors = slices.Insert(anchors, 0, declared)
		first = declared
	}
	for _, anchor := range anchors {
		from := max(anchor-context, first)
		if len(lines) > 0 && from-first <= longestGap {
			from = first
		}
		for line := from; line <= min(anchor+context, fileLength); line++ {
			lines = append(lines, line)
			first = line + 1
		}
	}
	return lines
}

// Text makes a line of source safe to show. Of a minified script it keeps the start.
func Text(line string) string {
	const tab = "    "
	if len(line) > longest {
		line = strings.ToValidUTF8(line[:longest], "") + "…"
	}
	return terminal.Text(strings.ReplaceAll(line, "\t", tab))
}
