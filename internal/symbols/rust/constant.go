package rust

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// constant takes whether it stands in an expression. Elsewhere all but a literal needs braces.
func (p *parser) constant(inExpression bool) {
	p.enter()
	defer p.leave()
	switch tag := p.next(); {
	case tag == 'B':
		p.backReference(func() { p.constant(inExpression) })
	case tag == 'p':
		p.print("_")
	case strings.IndexByte("ahijlmnostxy", tag) >= 0:
		p.integer()
	case tag == 'b':
		truth, err := strconv.ParseBool(cmp.Or(p.hexDigits(), "0"))
		if err != nil {
			p.fail()
		}
		p.print(strconv.FormatBool(truth))
	case tag == 'c':
		letter, err := strconv.ParseUint(cmp.Or(p.hexDigits(), "0"), 16, 31)
		if err != nil || !utf8.ValidRune(rune(letter)) {
			p.fail()
		}
		p.print(quote(string(rune(letter)), '\''))
	case tag == 'R' && p.eat('e'):
		p.stringLiteral()
	case inExpression:
		p.compound(tag)
	default:
		p.print("{")
		p.compound(tag)
		p.print("}")
	}
}

func (p *parser) hexDigits() string {
	digits := p.span("0123456789abcdef")
	if !p.eat('_') {
		p.fail()
	}
	return digits
}

func (p *parser) integer() {
	if p.eat('n') {
		p.print("-")
	}
	digits := cmp.Or(p.hexDigits(), "0")
	if value, err := strconv.ParseUint(digits, 16, 64); err == nil {
		p.print(strconv.FormatUint(value, 10))
	} else {
		p.print("0x", digits)
	}
}

func (p *parser) stringLiteral() {
	text, err := hex.DecodeString(p.hexDigits())
	if err != nil || !utf8.Valid(text) {
		p.fail()
	}
	p.print(quote(string(text), '"'))
}

func (p *parser) compound(tag byte) {
	item := func() { p.constant(true) }
	switch tag {
	case 'e':
		p.print("*")
		p.stringLiteral()
	case 'R':
		p.print("&")
		item()
	case 'Q':
		p.print("&mut ")
		item()
	case 'A':
		p.print("[")
		p.list(", ", item)
		p.print("]")
	case 'T':
		p.tuple(item)
	case 'V':
		p.path(true)
		p.fields()
	default:
		p.fail()
	}
}

func (p *parser) fields() {
	switch p.next() {
	case 'U':
	case 'T':
		p.print("(")
		p.list(", ", func() { p.constant(true) })
		p.print(")")
	case 'S':
		p.print(" { ")
		p.list(", ", func() {
			p.optional('s')
			p.print(p.identifier(), ": ")
			p.constant(true)
		})
		p.print(" }")
	default:
		p.fail()
	}
}

var shortEscapes = map[rune]string{0: `\0`, '\t': `\t`, '\n': `\n`, '\r': `\r`, '\\': `\\`}

func quote(text string, mark rune) string {
	var out strings.Builder
	out.WriteRune(mark)
	for _, letter := range text {
		switch {
		case shortEscapes[letter] != "":
			out.WriteString(shortEscapes[letter])
		case letter == mark:
			out.WriteString(`\` + string(mark))
		case unicode.IsPrint(letter) && !unicode.In(letter, unicode.Mn, unicode.Me):
			out.WriteRune(letter)
		default:
			out.WriteString(`\u{` + strconv.FormatInt(int64(letter), 16) + "}")
		}
	}
	out.WriteRune(mark)
	return out.String()
}
