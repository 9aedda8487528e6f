// Package itanium is a short cut for the commonest C++ names. It writes text as it reads, where the library
// that knows the whole of the Itanium ABI's mangling builds and copies a tree, and gives the same result.
package itanium

import (
	"strings"
	"sync"
	"unsafe"
)

// Signature demangles a name in full, as LLVM's tools do. It reports false for one that needs the library, or
// whose text would be longer than limit.
func Signature(mangled string, limit int) (signature string, ok bool) {
	rest, ok := strings.CutPrefix(mangled, "_Z")
	if !ok {
		return "", false
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	*p = parser{rest: rest, limit: limit, text: p.text[:0], substitutes: p.substitutes[:0], items: p.items[:0], kept: p.kept[:0]}
	signature = p.encoding()
	if p.hasFailed || p.rest != "" {
		return "", false
	}
	return strings.Clone(signature), true
}

var parsers = sync.Pool{New: func() any { return &parser{} }}

// Once a parser has failed its input is empty, so every loop ends, and its results mean nothing.
type parser struct {
	rest      string
	hasFailed bool
	depth     int

	text  []byte // every piece that has been put together; none is changed while a name is read
	limit int

	substitutes []entity
	items       []entity // of the lists that are being read
	kept        []entity // those of lists that have ended, and that may be referred to
	arguments   []entity // of the function template whose type is being read
	firstOwn    int      // the dependent substitutes before this one are an outer function's
}

// An entity is a type, a scope or a template's argument.
type entity struct {
	// A variable of a function or an array type would have its name between text and after.
	text, after string
	form        form
	// lastName is what a constructor would be called, or empty if there can be none.
	lastName string
	elements []entity // of a pack
	// isDependent says that it has a template's parameter in it, which in another function means another type.
	isDependent bool
}

type form uint8

const (
	plain form = iota
	qualified
	pointer
	reference
	temporaryReference
	function
	array
	bracketedPointer // to a function or an array
	bracketedReference
	pack         // with one element for each argument, and no text
	expandedPack // the same, once it is to stand for a list
	unusable
)

func (p *parser) fail() entity {
	p.hasFailed = true
	p.rest = ""
	return entity{}
}

func (p *parser) peek() byte {
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) skip(count int) { p.rest = p.rest[min(count, len(p.rest)):] }

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// continues reports whether a list goes on, and otherwise reads its end.
func (p *parser) continues() bool {
	if p.rest == "" {
		p.fail()
	}
	return !p.hasFailed && !p.accept("E")
}

// digits returns a short decimal number as it is written, or "" if none comes.
func (p *parser) digits() string {
	const longest = 20
	n := 0
	for n < len(p.rest) && isDigit(p.rest[n]) {
		n++
	}
	digits := p.rest[:n]
	p.rest = p.rest[n:]
	if n > longest || n > 1 && digits[0] == '0' {
		p.fail()
	}
	return digits
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// enter and leave bound the recursion.
func (p *parser) enter() {
	const deepest = 128
	p.depth++
	if p.depth > deepest {
		p.fail()
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) join(parts ...string) string {
	start := len(p.text)
	for _, part := range parts {
		p.write(start, part)
	}
	return p.since(start)
}

// write adds to the piece that began at start.
func (p *parser) write(start int, part string) {
	const mostCopies = 32 // of the longest text
	if len(p.text)-start+len(part) >= p.limit || start > mostCopies*p.limit {
		p.fail()
		return
	}
	p.text = append(p.text, part...)
}

func (p *parser) since(start int) string {
	piece := p.text[start:]
	return unsafe.String(unsafe.SliceData(piece), len(piece))
}

// list joins a name and its items, and reports whether any of those is dependent.
func (p *parser) list(name, opening string, items []entity, closing string) (text string, isDependent bool) {
	start, separator := len(p.text), ""
	p.write(start, name)
	p.write(start, opening)
	for i := range items {
		isDependent = isDependent || items[i].isDependent
		shown := items[i : i+1]
		if items[i].form == expandedPack {
			shown = items[i].elements
		}
		for k := range shown {
			if shown[k].form >= pack {
				p.fail()
			}
			p.write(start, separator)
			p.write(start, shown[k].text)
			p.write(start, shown[k].after)
			separator = ", "
		}
	}
	p.write(start, closing)
	return p.since(start), isDependent
}

// endList returns the items from first on, which stay valid until the next is added.
func (p *parser) endList(first int) []entity {
	items := p.items[first:]
	p.items = p.items[:first]
	return items
}

func (p *parser) keep(items []entity) []entity {
	const mostKept = 1 << 14 // packs of packs multiply
	first := len(p.kept)
	if first+len(items) > mostKept {
		p.fail()
		return nil
	}
	p.kept = append(p.kept, items...)
	return p.kept[first:]
}

func (p *parser) remember(e entity) entity {
	p.substitutes = append(p.substitutes, e)
	return e
}

// index reads the number in "S3_" or "T3_", which must be below count.
func (p *parser) index(base, count int) (index int, ok bool) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	written, rest, found := strings.Cut(p.rest, "_")
	p.rest = rest
	for i := range len(written) {
		digit := strings.IndexByte(digits[:base], written[i])
		if digit < 0 || index > count {
			return 0, false
		}
		index = index*base + digit
	}
	if written != "" {
		index++
	}
	return index, found && index < count
}
