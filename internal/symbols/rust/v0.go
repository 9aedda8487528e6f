package rust

import (
	"strconv"
	"strings"
)

func demangleV0(body string, limit int) (name, suffix string, ok bool) {
	p := parser{text: body, limit: limit, out: make([]byte, 0, 2*len(body))}
	p.path(true)
	if c := p.peek(); 'A' <= c && c <= 'Z' { // the crate that made this instance
		p.mute(func() { p.path(false) })
	}
	if p.full {
		return string(p.out), "", true
	}
	return string(p.out), body[p.at:], !p.stopped
}

// path takes whether it names a value, in which generic arguments follow a "::".
func (p *parser) path(isValue bool) {
	p.enter()
	defer p.leave()
	switch tag := p.next(); tag {
	case 'C':
		p.optional('s')
		p.print(p.identifier())
	case 'N':
		p.nestedPath(isValue)
	case 'M', 'X', 'Y':
		if tag != 'Y' { // where the impl stands
			p.optional('s')
			p.mute(func() { p.path(false) })
		}
		p.print("<")
		p.typ()
		if tag != 'M' {
			p.print(" as ")
			p.path(false)
		}
		p.print(">")
	case 'I':
		p.path(isValue)
		if isValue {
			p.print("::")
		}
		p.print("<")
		p.list(", ", p.argument)
		p.print(">")
	case 'B':
		p.backReference(func() { p.path(isValue) })
	default:
		p.fail()
	}
}

func (p *parser) nestedPath(isValue bool) {
	namespace := p.next()
	p.path(isValue)
	number := p.optional('s')
	name := p.identifier()
	switch {
	case 'A' <= namespace && namespace <= 'Z':
		kind := string(rune(namespace))
		switch namespace {
		case 'C':
			kind = "closure"
		case 'S':
			kind = "shim"
		}
		if name != "" {
			kind += ":" + name
		}
		p.print("::{", kind, "#", strconv.FormatUint(number, 10), "}")
	case namespace < 'a' || namespace > 'z':
		p.fail()
	case name != "":
		p.print("::", name)
	}
}

func (p *parser) argument() {
	switch {
	case p.eat('L'):
		p.lifetime(p.base62())
	case p.eat('K'):
		p.constant(false)
	default:
		p.typ()
	}
}

// lifetime takes a distance from the innermost bound one, which is 1.
func (p *parser) lifetime(distance uint64) {
	const letters = 26
	switch number := p.lifetimes - distance; {
	case distance == 0:
		p.print("'_")
	case distance > p.lifetimes:
		p.fail()
	case number < letters:
		p.print("'", string(rune('a'+number)))
	default:
		p.print("'_", strconv.FormatUint(number, 10))
	}
}

// binder reads something within the lifetimes that it declares.
func (p *parser) binder(read func()) {
	const most = 1024
	outer, count := p.lifetimes, p.optional('G')
	if count > most {
		p.fail()
		return
	}
	p.spend(int(count))
	opening := "for<"
	for range count {
		p.print(opening)
		p.lifetimes++
		p.lifetime(1)
		opening = ", "
	}
	if count > 0 {
		p.print("> ")
	}
	read()
	p.lifetimes = outer
}

var basicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8", 'i': "isize", 'j': "usize", 'l': "i32", 'm': "u32",
	'n': "i128", 'o': "u128", 'p': "_", 's': "i16", 't': "u16", 'u': "()", 'v': "...", 'x': "i64", 'y': "u64", 'z': "!",
}

func (p *parser) typ() {
	p.enter()
	defer p.leave()
	if strings.IndexByte("CNMXYI", p.peek()) >= 0 {
		p.path(false)
		return
	}
	switch tag := p.next(); tag {
	case 'R', 'Q':
		p.reference(tag == 'Q')
	case 'P':
		p.print("*const ")
		p.typ()
	case 'O':
		p.print("*mut ")
		p.typ()
	case 'A', 'S':
		p.print("[")
		p.typ()
		if tag == 'A' {
			p.print("; ")
			p.constant(true)
		}
		p.print("]")
	case 'T':
		p.tuple(p.typ)
	case 'F':
		p.binder(p.function)
	case 'D':
		p.traitObject()
	case 'W':
		p.typ()
		p.print(" is ")
		p.pattern()
	case 'B':
		p.backReference(p.typ)
	default:
		if basicTypes[tag] == "" {
			p.fail()
		}
		p.print(basicTypes[tag])
	}
}

func (p *parser) reference(isMutable bool) {
	p.print("&")
	if p.eat('L') {
		if distance := p.base62(); distance != 0 {
			p.lifetime(distance)
			p.print(" ")
		}
	}
	if isMutable {
		p.print("mut ")
	}
	p.typ()
}

func (p *parser) tuple(item func()) {
	p.print("(")
	count := p.list(", ", item)
	if count == 1 {
		p.print(",")
	}
	p.print(")")
}

func (p *parser) function() {
	if p.eat('U') {
		p.print("unsafe ")
	}
	if p.eat('K') {
		abi := "C"
		if !p.eat('C') {
			abi = strings.ReplaceAll(p.identifier(), "_", "-")
		}
		p.print(`extern "`, abi, `" `)
	}
	p.print("fn(")
	p.list(", ", p.typ)
	p.print(")")
	if !p.eat('u') {
		p.print(" -> ")
		p.typ()
	}
}

func (p *parser) traitObject() {
	p.print("dyn ")
	p.binder(func() { p.list(" + ", p.trait) })
	if !p.eat('L') {
		p.fail()
	}
	if distance := p.base62(); distance != 0 {
		p.print(" + ")
		p.lifetime(distance)
	}
}

// trait puts the associated types among the generic arguments, as in "Fn<(u8,), Output = u8>".
func (p *parser) trait() {
	isOpen := p.openPath()
	for p.eat('p') {
		if isOpen {
			p.print(", ")
		} else {
			p.print("<")
		}
		isOpen = true
		p.print(p.identifier(), " = ")
		p.argument()
	}
	if isOpen {
		p.print(">")
	}
}

// openPath prints a path without the ">" after its generic arguments, and reports whether it has any.
func (p *parser) openPath() (isOpen bool) {
	p.enter()
	defer p.leave()
	switch {
	case p.eat('B'):
		p.backReference(func() { isOpen = p.openPath() })
	case p.eat('I'):
		p.path(false)
		p.print("<")
		p.list(", ", p.argument)
		isOpen = true
	default:
		p.path(false)
	}
	return isOpen
}

func (p *parser) pattern() {
	p.enter()
	defer p.leave()
	switch p.next() {
	case 'R':
		p.constant(false)
		p.print("..=")
		p.constant(false)
	case 'O':
		p.list(" | ", p.pattern)
	case 'N':
		p.print("!null")
	default:
		p.fail()
	}
}
