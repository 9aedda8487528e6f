// Package terminal keeps untrusted names from acting on a terminal, and says when to use colour.
package terminal

import (
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Text spells out control characters and invalid UTF-8, as in "\x1b", and leaves the rest alone.
func Text(s string) string {
	plain := 0
	for plain < len(s) && ' ' <= s[plain] && s[plain] <= '~' {
		plain++
	}
	if plain == len(s) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToGraphic(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// ValidText is for formats that can hold any character but must be UTF-8. It leaves a valid string
// alone, and spells an invalid one as [Text] does.
func ValidText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return Text(s)
}

// WantsColor reports whether f is a terminal that shows colour, and NO_COLOR does not forbid it.
func WantsColor(f *os.File) bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd()))
}
