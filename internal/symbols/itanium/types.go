package itanium

import "strings"

var builtinTypes = [256]string{
	'v': "void", 'w': "wchar_t", 'b': "bool", 'c': "char", 'a': "signed char", 'h': "unsigned char", 's': "short",
	't': "unsigned short", 'i': "int", 'j': "unsigned int", 'l': "long", 'm': "unsigned long", 'x': "long long",
	'y': "unsigned long long", 'n': "__int128", 'o': "unsigned __int128", 'f': "float", 'd': "double", 'e': "long double", 'z': "...",
}

// laterBuiltinTypes follow a "D".
var laterBuiltinTypes = map[byte]string{'n': "std::nullptr_t", 'u': "char8_t", 's': "char16_t", 'i': "char32_t"}

// anyType may give a pack, which only a list can hold.
func (p *parser) anyType() entity {
	c := p.peek()
	if text := builtinTypes[c]; text != "" {
		p.skip(1)
		return entity{text: text}
	}
	p.enter()
	defer p.leave()
	switch {
	case c == 'K' || c == 'P' || c == 'R' || c == 'O':
		p.skip(1)
		e := p.anyType()
		if !e.isDependent && (e.isReference() || e.form == bracketedReference) { // only a template makes one of another
			return p.fail()
		}
		return p.remember(p.modified(e, c))
	case c == 'S' && !strings.HasPrefix(p.rest, "St"):
		e := p.substitute()
		if p.peek() != 'I' {
			return e
		}
		e, _ = p.instance(e)
		return p.remember(e)
	case c == 'T':
		e := p.remember(p.parameter())
		if p.peek() == 'I' {
			return p.fail()
		}
		return e
	case c == 'N' || c == 'Z' || c == 'S' || isDigit(c):
		n := p.name()
		if n.qualifiers != "" || n.hasNoResult {
			p.fail()
		}
		return p.remember(n.entity)
	case p.accept("F"):
		return p.remember(p.functionType())
	case p.accept("Dp"):
		e := p.anyType()
		if e.form != pack {
			p.fail()
		}
		e.form = expandedPack
		return p.remember(e)
	case p.accept("A"):
		return p.remember(p.arrayType())
	case c == 'D' && len(p.rest) > 1 && laterBuiltinTypes[p.rest[1]] != "":
		e := entity{text: laterBuiltinTypes[p.rest[1]]}
		p.skip(2)
		return e
	}
	return p.fail()
}

func (e *entity) isReference() bool { return e.form == reference || e.form == temporaryReference }

// modified makes a type constant, or a pointer or a reference to it, as the letter says.
func (p *parser) modified(e entity, letter byte) entity {
	e.lastName = ""
	isReference := e.isReference()
	switch {
	case e.form == pack:
		e.elements = p.keep(e.elements)
		for i := range e.elements {
			e.elements[i] = p.modified(e.elements[i], letter)
		}
	case e.form == function && letter == 'P':
		e.text, e.after, e.form = p.join(e.text, "(*"), p.join(")", e.after), bracketedPointer
	case e.form == array && letter == 'R':
		e.text, e.after, e.form = p.join(e.text, " (&"), p.join(")", e.after), bracketedReference
	case e.form == array && letter == 'K' && !strings.HasSuffix(e.text, " const"):
		e.text = p.join(e.text, " const")
	case e.form == bracketedReference && (letter == 'R' || letter == 'O'):
	case e.form > temporaryReference:
		p.fail()
	case isReference && letter == 'O': // a reference to a reference is one, and to a temporary only if both are
	case isReference && letter == 'R':
		if e.form == temporaryReference {
			e.text, e.form = strings.TrimSuffix(e.text, "&"), reference
		}
	case isReference || e.form == qualified && letter == 'K':
		p.fail()
	case letter == 'K':
		e.text, e.form = p.join(e.text, " const"), qualified
	case letter == 'P':
		e.text, e.form = p.join(e.text, "*"), pointer
	case letter == 'R':
		e.text, e.form = p.join(e.text, "&"), reference
	default:
		e.text, e.form = p.join(e.text, "&&"), temporaryReference
	}
	return e
}

func (p *parser) functionType() entity {
	result := p.result()
	parameters, isDependent := p.parameters()
	if !p.accept("E") {
		p.fail()
	}
	return entity{text: p.join(result.text, " "), after: parameters, form: function, isDependent: isDependent || result.isDependent}
}

func (p *parser) arrayType() entity {
	size := p.digits()
	hasSize := size != "" && p.accept("_")
	element := p.anyType()
	if !hasSize || element.form >= reference {
		return p.fail()
	}
	return entity{text: element.text, after: p.join(" [", size, "]"), form: array, isDependent: element.isDependent}
}

func (p *parser) result() entity {
	e := p.anyType()
	if e.form >= function {
		p.fail()
	}
	return e
}

// parameters reads up to the end of the name, or to an "E", which it leaves.
func (p *parser) parameters() (text string, isDependent bool) {
	if p.rest == "v" || strings.HasPrefix(p.rest, "vE") {
		p.skip(1)
		return "()", false
	}
	first := len(p.items)
	for len(p.items) == first || p.rest != "" && p.peek() != 'E' {
		parameter := p.anyType()
		if parameter.form == function || parameter.form == array { // it would have decayed
			p.fail()
		}
		p.items = append(p.items, parameter)
	}
	types := p.endList(first)
	text, isDependent = p.list("", "(", types, ")")
	if text == "(void)" {
		p.fail()
	}
	return text, isDependent
}

func (p *parser) parameter() entity {
	p.accept("T")
	index, ok := p.index(10, len(p.arguments))
	if !ok {
		return p.fail()
	}
	e := p.arguments[index]
	if e.isDependent {
		return p.fail()
	}
	if e.form == expandedPack {
		e.form = pack
	}
	e.isDependent = true
	e.lastName = ""
	return e
}

// standardNames have no constructors here, since those that are short for an instance are then spelled out.
var standardNames = map[byte]entity{
	'a': {text: "std::allocator", lastName: "allocator"}, 'b': {text: "std::basic_string", lastName: "basic_string"},
	's': {text: "std::string"}, 'i': {text: "std::istream"}, 'o': {text: "std::ostream"}, 'd': {text: "std::iostream"},
}

func (p *parser) substitute() entity {
	p.accept("S")
	if c := p.peek(); c >= 'a' {
		e, ok := standardNames[c]
		p.skip(1)
		if !ok || p.peek() == 'B' {
			return p.fail()
		}
		return e
	}
	index, ok := p.index(36, len(p.substitutes))
	if !ok || p.substitutes[index].form == unusable || p.substitutes[index].isDependent && index < p.firstOwn {
		return p.fail()
	}
	return p.substitutes[index]
}

var literalSuffixes = map[byte]string{'i': "", 'j': "u", 'l': "l", 'm': "ul", 'x': "ll", 'y': "ull"}

func (p *parser) literal() (text string) {
	letter := p.peek()
	of := p.anyType()
	sign := ""
	if p.accept("n") {
		sign = "-"
	}
	digits := p.digits()
	suffix, hasSuffix := literalSuffixes[letter]
	switch {
	case digits == "" || !p.accept("E") || of.form != plain || of.isDependent:
	case hasSuffix:
		return p.join(sign, digits, suffix)
	case letter == 'b' && sign == "" && digits == "0":
		return "false"
	case letter == 'b' && sign == "" && digits == "1":
		return "true"
	case strings.IndexByte("cahstN", letter) >= 0 || isDigit(letter) || letter == 'S':
		return p.join("(", of.text, ")", sign, digits)
	}
	return p.fail().text
}
