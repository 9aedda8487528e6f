package toy

import "github.com/truestack-dev/truestack/stack"

// names is the stack.SymbolSource of the toy's frames. It is keyed by what they say, not by an address
// in the target, so it outlives the process and no reuse can mislead it.
type names struct {
	module  *stack.Module
	symbols map[uint64][]stack.Symbol // by token
	tokens  map[stack.Symbol]uint64
}

func newNames() *names {
	n := &names{symbols: map[uint64][]stack.Symbol{}, tokens: map[stack.Symbol]uint64{}}
	n.module = &stack.Module{Path: "[toy]", Symbols: n}
	return n
}

// locate returns the location that has a symbol.
func (n *names) locate(symbol stack.Symbol) stack.Location {
	token, isKnown := n.tokens[symbol]
	if !isKnown {
		token = uint64(len(n.tokens) + 1)
		n.tokens[symbol] = token
		n.symbols[token] = []stack.Symbol{symbol}
	}
	return stack.Location{Module: n.module, Token: token, Kind: stack.KindInterpreted}
}

// Symbols implements stack.SymbolSource.
func (n *names) Symbols(_, token uint64) []stack.Symbol { return n.symbols[token] }
