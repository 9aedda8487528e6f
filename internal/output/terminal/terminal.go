// Package terminal keeps untrusted names from acting on a terminal.
package terminal

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text spells out control characters and invalid UTF-8, as in "\x1b", and leaves the rest alone.
func Text(s string) string {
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
