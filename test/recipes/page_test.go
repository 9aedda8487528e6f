//go:build linux

package recipes_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A step is a command on the page, and the lines that are shown below it.
type step struct {
	command string
	shown   []string
}

// A block is the steps of one listing. They run in one shell.
type block struct {
	steps       []step
	withoutRoot bool // the paragraph before it starts so
}

func (b block) usesSudo() bool {
	return slices.ContainsFunc(b.steps, func(s step) bool { return strings.HasPrefix(s.command, "sudo ") })
}

func parseBlocks(page string) (blocks []block) {
	var prose string
	for paragraph := range strings.SplitSeq(page, "\n\n") {
		if !strings.HasPrefix(paragraph, "    ") {
			prose = paragraph
			continue
		}
		if prose != "" {
			blocks = append(blocks, block{withoutRoot: strings.HasPrefix(prose, "Without root")})
			prose = ""
		}
		b := &blocks[len(blocks)-1]
		for line := range strings.SplitSeq(paragraph, "\n") {
			line = strings.TrimSpace(line)
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				b.steps = append(b.steps, step{command: command})
			} else if line != "..." {
				last := &b.steps[len(b.steps)-1]
				last.shown = append(last.shown, line)
			}
		}
	}
	return blocks
}

// showsFailure reports whether the page shows an error as the step's last line.
func (s step) showsFailure() bool {
	return len(s.shown) > 0 && strings.HasPrefix(s.shown[len(s.shown)-1], "truestack: ")
}

var (
	// A place in the source, a faulting address and an exit status are the same in every run.
	fixedNumber = regexp.MustCompile(`\.c:\d+|at address \w+|^\d+$`)
	numbers     = regexp.MustCompile(`(?:[~+-]*(?:0x[0-9a-f]+|\d[\d,.]*)(?:%|µs|ms|s)? *)+`)
	percentage  = regexp.MustCompile(`([\d.]+)%`)
)

// stablePart returns what every run has of a line. A busy machine may lose samples.
func stablePart(line string) string {
	line = strings.Join(strings.Fields(line), " ")
	shape := numbers.ReplaceAllString(line, "N ")
	if strings.HasPrefix(shape, "N samples in N") {
		return "N samples"
	}
	return fmt.Sprint(shape, fixedNumber.FindAllString(line, -1))
}

func largestShare(line string) (largest float64) {
	for _, match := range percentage.FindAllStringSubmatch(line, -1) {
		share, _ := strconv.ParseFloat(match[1], 64) // a failure gives 0, which is no share
		largest = max(largest, share)
	}
	return largest
}

// agrees also wants what the page shows as most of a profile to be so.
func agrees(shown, got string) bool {
	return stablePart(shown) == stablePart(got) && (largestShare(shown) < 70 || largestShare(got) > 50)
}

// firstMissing returns the first shown line that the output lacks, or has out of order.
func firstMissing(shown []string, output string) (line string, isMissing bool) {
	rest := strings.Split(output, "\n")
	for _, line := range shown {
		i := slices.IndexFunc(rest, func(got string) bool { return agrees(line, got) })
		if i < 0 {
			return line, true
		}
		rest = rest[i+1:]
	}
	return "", false
}

func TestOnlyNoiseIsIgnored(t *testing.T) {
	for _, c := range []struct {
		shown, got string
		agree      bool
	}{
		{"93.2%  94.9%  same_word  (words)", "100% 100% same_word (words)", true},
		{"93.2%  94.9%  same_word  (words)", "93.2% 94.9% find_word (words)", false},
		{"93.2%  94.9%  same_word  (words)", "3.2% 4.9% same_word (words)", false},
		{"#5  main at ../bank.c:36 (bank+0x1144)", "#3 main at ../bank.c:36 (bank+0x2a)", true},
		{"#5  main at ../bank.c:36 (bank+0x1144)", "#5 main at ../bank.c:37 (bank+0x1144)", false},
		{"fault at address 0xf000004, pc 0x122", "fault at address 0x4, pc 0x122", false},
		{"3", "0", false},
	} {
		if agrees(c.shown, c.got) != c.agree {
			t.Errorf("%q and %q: want agreement to be %v", c.shown, c.got, c.agree)
		}
	}
}
