// Package rust demangles Rust's symbols as its own backtraces spell them, without hashes.
//
// The C++ demangler that we use reads Rust too, but it drops underscores and generic arguments and
// misnumbers closures, and a wrong name is worse than a mangled one.
package rust

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Demangle returns the name of a symbol in either of Rust's schemes, cut at a limit, and what a
// compiler or linker has added to it after a dot.
func Demangle(symbol string, limit int) (name, suffix string, ok bool) {
	if body, isV0 := strings.CutPrefix(symbol, "_R"); isV0 {
		name, suffix, ok = demangleV0(body, limit)
	} else if body, isNested := strings.CutPrefix(symbol, "_ZN"); isNested && strings.Contains(body, hashPrefix) {
		name, suffix, ok = demangleLegacy(body)
	}
	return name[:min(len(name), limit)], suffix, ok && (suffix == "" || suffix[0] == '.')
}

// A legacy symbol is a C++ nested name whose last part is "h" and 16 hex digits.
const hashPrefix, hashDigits = "17h", 16

func demangleLegacy(rest string) (name, suffix string, ok bool) {
	var out strings.Builder
	for {
		if after, isLast := cutHash(rest); isLast {
			return out.String(), after, out.Len() > 0
		}
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		length, err := strconv.Atoi(rest[:digits])
		if err != nil || length > len(rest)-digits {
			return "", "", false
		}
		if out.Len() > 0 {
			out.WriteString("::")
		}
		unescape(&out, rest[digits:digits+length])
		rest = rest[digits+length:]
	}
}

func cutHash(text string) (after string, found bool) {
	hash, ok := strings.CutPrefix(text, hashPrefix)
	if !ok || len(hash) <= hashDigits || !isHex(hash[:hashDigits]) {
		return "", false
	}
	return strings.CutPrefix(hash[hashDigits:], "E")
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func unescape(out *strings.Builder, part string) {
	// A part may not start with an escape, so that one underscore is not the name's.
	if strings.HasPrefix(part, "_$") {
		part = part[1:]
	}
	for {
		plain, rest, _ := strings.Cut(part, "$")
		out.WriteString(strings.ReplaceAll(plain, "..", "::"))
		code, after, closed := strings.Cut(rest, "$")
		letter, known := escaped(code)
		if !closed || !known {
			out.WriteString(part[len(plain):])
			return
		}
		out.WriteRune(letter)
		part = after
	}
}

var punctuation = map[string]rune{"SP": '@', "BP": '*', "RF": '&', "LT": '<', "GT": '>', "LP": '(', "RP": ')', "C": ','}

func escaped(code string) (letter rune, known bool) {
	digits, isNumber := strings.CutPrefix(code, "u")
	if !isNumber {
		letter, known = punctuation[code]
		return letter, known
	}
	number, err := strconv.ParseUint(digits, 16, 31)
	letter = rune(number)
	return letter, err == nil && isHex(digits) && utf8.ValidRune(letter) && !unicode.IsControl(letter)
}
