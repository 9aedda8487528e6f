package hotspot

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// A function is a Java method or a stub, by name alone, so it outlives its class.
type function struct {
	name, file string
	isHidden   bool // from Java's own traces
}

// A place is a line of a function, under the callers that it was inlined into.
type place struct {
	*function
	line   int32
	caller *place
}

// names is the stack.SymbolSource of a JVM. It keeps no hold on the process or on its reader.
type names struct {
	functions map[function]*function
	places    map[place]*place
	atAddress map[uint64]*place
	// Tokens stand for places in code that many share. They count from 1.
	tokens  map[*place]uint64
	byToken []*place
}

func newNames() *names {
	return &names{functions: map[function]*function{}, places: map[place]*place{}, atAddress: map[uint64]*place{}, tokens: map[*place]uint64{}}
}

func intern[T comparable](table map[T]*T, value T) *T {
	shared := table[value]
	if shared == nil {
		shared = new(T)
		*shared = value
		table[value] = shared
	}
	return shared
}

func (n *names) place(f *function, line int32, caller *place) *place {
	return intern(n.places, place{f, line, caller})
}

func (n *names) stub(name string) *place {
	return n.place(intern(n.functions, function{name: name}), 0, nil)
}

// unknown stands for methods that could not be read in time, inlined into a caller if that is not nil.
func (n *names) unknown(caller *place) *place {
	return n.place(intern(n.functions, function{name: marks.Unknown("Java")}), 0, caller)
}

func (n *names) token(p *place) uint64 {
	if n.tokens[p] == 0 && p != nil {
		n.byToken = append(n.byToken, p)
		n.tokens[p] = uint64(len(n.byToken))
	}
	return n.tokens[p]
}

// Symbols implements stack.SymbolSource.
func (n *names) Symbols(addr, token uint64) (symbols []stack.Symbol) {
	p := n.atAddress[addr]
	if token-1 < uint64(len(n.byToken)) {
		p = n.byToken[token-1]
	}
	for ; p != nil; p = p.caller {
		symbols = append(symbols, stack.Symbol{Function: p.name, File: p.file, Line: int(p.line), Hidden: p.isHidden})
	}
	return symbols
}
