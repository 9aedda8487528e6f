package itanium

import (
	"strconv"
	"strings"
)

// A name is an entity with what the type of its function depends on.
type name struct {
	entity
	qualifiers  string   // of a method
	arguments   []entity // nil unless its last part is a template's instance
	hasNoResult bool     // it is a constructor or a destructor
}

func (p *parser) encoding() string {
	n := p.name()
	if p.rest == "" || p.peek() == 'E' {
		if n.qualifiers != "" {
			p.fail()
		}
		return n.text
	}
	outer := p.arguments
	p.arguments = n.arguments
	result, space := "", ""
	if n.arguments != nil && !n.hasNoResult {
		result, space = p.result().text, " "
	}
	parameters, _ := p.parameters()
	p.arguments = outer
	return p.join(result, space, n.text, parameters, n.qualifiers)
}

func (p *parser) name() (n name) {
	p.enter()
	defer p.leave()
	switch {
	case p.accept("N"):
		return p.nestedName()
	case p.accept("Z"):
		return p.localName()
	case p.accept("St"):
		n = p.member(entity{text: "std"})
	default:
		n.entity = p.unqualifiedName()
	}
	if n.hasNoResult {
		p.fail()
	}
	if p.peek() == 'I' {
		n.entity, n.arguments = p.instance(p.remember(n.entity))
	}
	return n
}

func (p *parser) nestedName() (n name) {
	var qualifiers string
	if p.accept("K") {
		qualifiers = " const"
	}
	if p.peek() == 'r' { // restrict, though an operator starts so too
		p.fail()
	}
	if p.accept("R") {
		qualifiers = p.join(qualifiers, " &")
	} else if p.accept("O") {
		qualifiers = p.join(qualifiers, " &&")
	}
	isNew := false // and so to be remembered, unless it is the whole name
	switch {
	case p.accept("St"):
		n.text = "std"
	case p.peek() == 'S':
		n.entity = p.substitute()
	case p.peek() == 'T':
		n.entity = p.parameter()
		n.lastName = ""
		isNew = true
	default:
		n.entity = p.unqualifiedName()
		isNew = true
	}
	parts := 1
	for ; p.continues(); parts++ {
		if n.form != plain || n.hasNoResult && p.peek() != 'I' {
			p.fail()
		}
		if isNew {
			p.remember(n.entity)
		}
		isNew = true
		switch {
		case p.peek() != 'I':
			n = p.member(n.entity)
		case n.arguments == nil && n.text != "std":
			n.entity, n.arguments = p.instance(n.entity)
		default:
			p.fail()
		}
	}
	if parts == 1 {
		p.fail()
	}
	n.qualifiers = qualifiers
	return n
}

func (p *parser) member(scope entity) (n name) {
	if c := p.peek(); c == 'C' || c == 'D' {
		n.entity = p.constructorOf(scope)
		n.hasNoResult = true
	} else {
		n.entity = p.unqualifiedName()
	}
	n.text = p.join(scope.text, "::", n.text)
	n.isDependent = n.isDependent || scope.isDependent
	return n
}

func (p *parser) constructorOf(class entity) entity {
	switch {
	case class.lastName == "":
	case p.accept("C1") || p.accept("C2") || p.accept("C3") || p.accept("C4"):
		return entity{text: class.lastName}
	case p.accept("D0") || p.accept("D1") || p.accept("D2") || p.accept("D4"):
		return entity{text: p.join("~", class.lastName)}
	}
	return p.fail()
}

// localName reads what is declared inside a function.
func (p *parser) localName() name {
	first, outerArguments, outerFirst := len(p.substitutes), p.arguments, p.firstOwn
	p.arguments = nil
	p.firstOwn = first
	scope := p.encoding()
	p.arguments = outerArguments
	p.firstOwn = outerFirst
	for i := first; i < len(p.substitutes); i++ {
		if p.substitutes[i].isDependent {
			p.substitutes[i].form = unusable
		}
	}
	if !p.accept("E") || p.peek() == 'd' || p.peek() == 's' { // a default argument, or a string
		p.fail()
	}
	n := p.name()
	n.text = p.join(scope, "::", n.text)
	n.lastName = ""
	// A digit tells apart those of one name, and is not shown.
	if p.accept("_") && len(p.digits()) != 1 {
		p.fail()
	}
	return n
}

func (p *parser) unqualifiedName() (e entity) {
	switch {
	case isDigit(p.peek()):
		e.text = p.identifier()
		e.lastName = e.text
	case p.accept("L"): // it is static
		e.text = p.identifier()
		if p.peek() == '_' {
			p.fail()
		}
	case p.accept("Ul"):
		e.text = p.lambda()
	case len(p.rest) >= 2 && operators[p.rest[:2]] != "":
		e.text = operators[p.rest[:2]]
		p.skip(2)
	default:
		return p.fail()
	}
	for p.accept("B") {
		e.text = p.join(e.text, "[abi:", p.identifier(), "]")
		e.lastName = ""
	}
	return e
}

func (p *parser) identifier() string {
	size, err := strconv.Atoi(p.digits())
	if err != nil || size == 0 || size > len(p.rest) {
		return p.fail().text
	}
	text := p.rest[:size]
	p.rest = p.rest[size:]
	if text == "_GLOBAL__N_1" {
		return "(anonymous namespace)"
	}
	if strings.HasPrefix(text, "_GLOBAL_") || !isWord(text) {
		p.fail()
	}
	return text
}

// isWord refuses what could be taken for punctuation.
func isWord(text string) bool {
	for i := range len(text) {
		if c := text[i]; !isDigit(c) && c != '_' && c != '$' && (c|0x20 < 'a' || c|0x20 > 'z') {
			return false
		}
	}
	return true
}

func (p *parser) lambda() string {
	outer := p.arguments
	p.arguments = nil // a parameter would be one of its own
	parameters, isDependent := p.parameters()
	p.arguments = outer
	isClosed := p.accept("E")
	number := p.digits()
	if isDependent || !isClosed || len(number) > 4 || !p.accept("_") || p.peek() == 'I' || p.peek() == 'B' {
		p.fail()
	}
	return p.join("'lambda", number, "'", parameters)
}

// instance reads the arguments of a template.
func (p *parser) instance(template entity) (e entity, arguments []entity) {
	p.accept("I")
	arguments = p.keep(p.argumentList())
	if len(arguments) == 0 || template.form != plain || strings.HasSuffix(template.text, "<") {
		p.fail()
	}
	e.text, e.isDependent = p.list(template.text, "<", arguments, ">")
	e.isDependent = e.isDependent || template.isDependent
	e.lastName = template.lastName
	return e, arguments
}

func (p *parser) argumentList() []entity {
	p.enter()
	first := len(p.items)
	for p.continues() {
		var argument entity
		switch {
		case p.accept("L"):
			argument.text = p.literal()
		case p.accept("J") || p.accept("I"):
			argument = p.argumentPack()
		default:
			argument = p.anyType()
		}
		p.items = append(p.items, argument)
	}
	p.leave()
	return p.endList(first)
}

// argumentPack takes another pack only if that is an expansion.
func (p *parser) argumentPack() entity {
	items := p.argumentList()
	e, first := entity{form: expandedPack}, len(p.kept)
	for i := range items {
		e.isDependent = e.isDependent || items[i].isDependent
		switch {
		case items[i].form != expandedPack:
			p.keep(items[i : i+1])
		case items[i].isDependent:
			p.keep(items[i].elements)
		default:
			p.fail()
		}
	}
	e.elements = p.kept[first:]
	return e
}

var operators = map[string]string{
	"nw": "operator new", "na": "operator new[]", "dl": "operator delete", "da": "operator delete[]",
	"ps": "operator+", "ng": "operator-", "ad": "operator&", "de": "operator*", "co": "operator~", "nt": "operator!",
	"pl": "operator+", "mi": "operator-", "ml": "operator*", "dv": "operator/", "rm": "operator%",
	"an": "operator&", "or": "operator|", "eo": "operator^", "ls": "operator<<", "rs": "operator>>",
	"pL": "operator+=", "mI": "operator-=", "mL": "operator*=", "dV": "operator/=", "rM": "operator%=",
	"aN": "operator&=", "oR": "operator|=", "eO": "operator^=", "lS": "operator<<=", "rS": "operator>>=",
	"eq": "operator==", "ne": "operator!=", "lt": "operator<", "gt": "operator>", "le": "operator<=", "ge": "operator>=",
	"aS": "operator=", "pp": "operator++", "mm": "operator--", "pt": "operator->", "cl": "operator()", "ix": "operator[]",
}
