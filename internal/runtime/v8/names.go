package v8

import (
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

var unnamed = []stack.Symbol{{Function: "[unknown JavaScript]"}}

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

// slot returns a word of a built frame, or 0 if that has not been pushed.
func (d *dialect) slot(frame *unwind.Cursor, offset int64) uint64 {
	fp, _ := frame.Reg(d.cpu.Layout().FP)
	if sp, _ := frame.Reg(d.cpu.Layout().SP); fp+uint64(offset) < sp {
		return 0
	}
	value, _ := frame.Word(fp + uint64(offset))
	return value
}

// identifyInterpreted leaves a frame that is not yet a function's as the trampoline that it is in.
func (r *reader) identifyInterpreted(frame *unwind.Cursor, location *stack.Location) {
	offset := r.slot(frame, offsetSlot)
	if !isPointer(r.slot(frame, contextSlot)) || offset == 0 {
		return
	}
	at := site{function: r.functionOf(frame, r.slot(frame, bytecodeSlot), r.slot(frame, functionSlot)), offset: r.bytecodeOffset(offset)}
	location.Kind = stack.KindInterpreted
	r.names.name(location, at)
}

// bytecodeOffset takes a small integer that counts from the array's tagged pointer.
func (v *version) bytecodeOffset(offset uint64) int64 {
	return max(0, int64(smi(offset))+pointerTag-int64(v.bytecodes))
}
