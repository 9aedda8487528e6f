package rust

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Back references let a short symbol nest deeply, or stand for gigabytes.
const (
	maxDepth = 500
	maxSteps = 1 << 20
)

// A parser reads a v0 symbol, as "Symbol Mangling" in the rustc book specifies it, and prints as it
// goes. Once it has stopped it reads only zeros and prints nothing, so every loop ends.
type parser struct {
	text         string // after "_R"
	at           int
	out          []byte
	limit        int
	muted        bool // what is read now is no part of the name
	depth, steps int
	lifetimes    uint64 // bound by the binders around
	stopped      bool
	full         bool // it stopped at the limit, and not at an error
}

func (p *parser) fail() { p.stopped = true }

func (p *parser) print(parts ...string) {
	if p.muted || p.stopped {
		return
	}
	for _, part := range parts {
		p.out = append(p.out, part...)
	}
	if len(p.out) >= p.limit {
		p.stopped, p.full = true, true
	}
}

func (p *parser) peek() byte {
	if p.stopped || p.at == len(p.text) {
		return 0
	}
	return p.text[p.at]
}

func (p *parser) next() byte {
	c := p.peek()
	if c == 0 {
		p.fail()
	} else {
		p.at++
		p.spend(1)
	}
	return c
}

func (p *parser) eat(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

// enter must be paired with leave.
func (p *parser) enter() {
	p.depth++
	p.spend(1)
	if p.depth > maxDepth {
		p.fail()
	}
}

// spend counts work that may print nothing, and so is not bounded by the limit.
func (p *parser) spend(steps int) {
	p.steps += steps
	if p.steps > maxSteps {
		p.fail()
	}
}

func (p *parser) leave() { p.depth-- }

// list reads items up to an "E", and returns their number.
func (p *parser) list(separator string, item func()) (count int) {
	for ; !p.stopped && !p.eat('E'); count++ {
		if count > 0 {
			p.print(separator)
		}
		item()
	}
	return count
}

func (p *parser) mute(read func()) {
	was := p.muted
	p.muted = true
	read()
	p.muted = was
}

// backReference reads again what stands earlier in the symbol. Its "B" has been read.
func (p *parser) backReference(read func()) {
	own := p.at - 1
	target := p.base62()
	if target >= uint64(own) {
		p.fail()
	}
	if p.muted || p.stopped {
		return
	}
	after := p.at
	p.at = int(target)
	read()
	p.at = after
}

func (p *parser) base62() (value uint64) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if p.eat('_') {
		return 0
	}
	for !p.eat('_') {
		digit := strings.IndexByte(digits, p.next())
		if digit < 0 || value > (math.MaxUint64-2-uint64(digit))/62 {
			p.fail()
			return 0
		}
		value = value*62 + uint64(digit)
	}
	return value + 1
}

// optional reads a number that follows a tag, and counts from 1 because 0 is left out.
func (p *parser) optional(tag byte) uint64 {
	if !p.eat(tag) {
		return 0
	}
	return p.base62() + 1
}

func (p *parser) span(allowed string) string {
	start := p.at
	for strings.IndexByte(allowed, p.peek()) >= 0 {
		p.at++
	}
	p.spend(p.at - start)
	return p.text[start:p.at]
}

func (p *parser) identifier() string {
	isEncoded, digits := p.eat('u'), "0"
	if !p.eat('0') { // what follows a zero is the next identifier's length
		digits = p.span("0123456789")
	}
	p.eat('_')
	length, err := strconv.Atoi(digits)
	if err != nil || length > len(p.text)-p.at {
		p.fail()
		return ""
	}
	name := p.text[p.at : p.at+length]
	p.at += length
	if !isEncoded || p.muted {
		return name
	}
	name, ok := decodePunycode(name)
	if !ok {
		p.fail()
	}
	return name
}

// decodePunycode follows RFC 3492, with an underscore for its hyphen.
func decodePunycode(encoded string) (string, bool) {
	const (
		digits                         = "abcdefghijklmnopqrstuvwxyz0123456789"
		base, lowest, highest          = 36, 1, 26
		skew, firstDamp, firstBias     = 38, 700, 72
		firstLetter, longest, heaviest = 0x80, 1024, 1 << 40
	)
	split := strings.LastIndexByte(encoded, '_')
	letters, deltas := []rune(encoded[:max(split, 0)]), encoded[split+1:]
	var letter, position, bias, damp int64 = firstLetter, 0, firstBias, firstDamp
	for deltas != "" && len(encoded) <= longest {
		var delta int64
		for k, weight := int64(base), int64(1); ; k += base {
			if deltas == "" || weight > heaviest || strings.IndexByte(digits, deltas[0]) < 0 {
				return "", false
			}
			digit, threshold := int64(strings.IndexByte(digits, deltas[0])), min(max(k-bias, lowest), highest)
			deltas, delta = deltas[1:], delta+digit*weight
			if digit < threshold {
				break
			}
			weight *= base - threshold
		}
		places := int64(len(letters) + 1)
		letter, position = letter+(position+delta)/places, (position+delta)%places
		if letter > utf8.MaxRune || !utf8.ValidRune(rune(letter)) {
			return "", false
		}
		letters = slices.Insert(letters, int(position), rune(letter))
		position++

		delta, damp = delta/damp, 2
		delta += delta / places
		for bias = 0; delta > (base-lowest)*highest/2; bias += base {
			delta /= base - lowest
		}
		bias += base * delta / (delta + skew)
	}
	return string(letters), deltas == ""
}
