package v8

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A site is where a frame is: at an offset in a function's bytecode, or at calls that are known.
type site struct {
	function *function
	offset   int64
	calls    *[]stack.Symbol
}

// names is the stack.SymbolSource of JavaScript frames. It keeps no hold on the process.
type names struct {
	module *stack.Module
	sites  []site // by token, which counts from 1
	tokens map[site]uint64
}

func newNames() *names {
	n := &names{tokens: map[site]uint64{}}
	n.module = &stack.Module{Path: "[v8]", Symbols: n}
	return n
}

func (n *names) name(location *stack.Location, s site) {
	token, ok := n.tokens[s]
	if !ok {
		n.sites = append(n.sites, s)
		token = uint64(len(n.sites))
		n.tokens[s] = token
	}
	location.Module, location.Token = n.module, token
}

// A siteToken is the site that a rule has last named, which its next frame nearly always shares.
type siteToken struct {
	names *names // nil before the first
	site  site
	token uint64
}

func (n *names) nameAgain(location *stack.Location, s site, last *siteToken) {
	if last.names != n || last.site != s {
		n.name(location, s)
		*last = siteToken{names: n, site: s, token: location.Token}
	}
	location.Module = n.module
	location.Token = last.token
}

var unnamed = []stack.Symbol{{Function: marks.Unknown("JavaScript")}}

// Symbols implements stack.SymbolSource.
func (n *names) Symbols(_, token uint64) []stack.Symbol {
	if token-1 >= uint64(len(n.sites)) {
		return unnamed
	}
	switch s := n.sites[token-1]; {
	case s.calls != nil:
		return *s.calls
	case s.function == nil:
		return unnamed
	default:
		return []stack.Symbol{s.function.at(s.offset)}
	}
}

func (r *reader) named(rule *unwind.Rule, calls *[]stack.Symbol) *unwind.Rule {
	var last siteToken
	rule.Identify = func(_ *unwind.Cursor, l *stack.Location) { r.names.nameAgain(l, site{calls: calls}, &last) }
	return rule
}
