package terminal

import (
	"fmt"
	"strconv"
)

// A Style is a look for text, as the parameters of an SGR escape sequence.
type Style string

// The styles use the terminal's own palette, so that they suit light and dark themes.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Color says whether to use styles.
type Color bool

// Paint returns the text in a style, if colour is on.
func (c Color) Paint(style Style, text string) string {
	if !c || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Number returns a number with its thousands marked.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count returns a number and its noun, as in "1 frame" and "12,000 frames".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Percent says "100%" only of all, and "0%" only of none.
func Percent(part, whole int64) string {
	share := 100 * float64(part) / float64(whole)
	switch {
	case part == 0:
		return "0%"
	case part == whole:
		return "100%"
	case share < 0.1:
		return "<0.1%"
	default:
		return fmt.Sprintf("%.1f%%", min(share, 99.9))
	}
}
