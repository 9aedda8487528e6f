package hotspot

import (
	"sort"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// tables are a method's debug data: its PcDescs lead to scopes, which lead to methods.
type tables struct {
	pcs, scopes, metadata []byte
	places                map[uint32]*place // by the offset of a scope
	missing               bool              // the code was freed before they were read
}

// Tables are larger than the code, so only those used of late are held.
const maxLoadedBytes = 16 << 20

func (n *nmethod) load() *tables {
	if n.tables != nil {
		return n.tables
	}
	if n.loadedBytes > maxLoadedBytes {
		for _, other := range n.loaded {
			other.tables = nil
		}
		n.loaded, n.loadedBytes = nil, 0
	}
	read := func(span [2]uint64) []byte { return n.mem.Span(span[0], span[1]) }
	t := &tables{pcs: read(n.pcs), scopes: read(n.scopes), metadata: read(n.metadata), places: map[uint32]*place{}}
	if !n.isThere(n.blob) { // they may be another's by now
		t = &tables{missing: true}
	}
	n.tables, n.loaded = t, append(n.loaded, n)
	n.loadedBytes += len(t.pcs) + len(t.scopes) + len(t.metadata)
	return t
}

// A pcDesc gives the scope of the instructions that end at pc. The scope 0 is none.
type pcDesc struct {
	pc    uint64
	scope uint32
}

// descAfter returns the first PcDesc beyond addr, or the zero one.
func (n *nmethod) descAfter(addr uint64) pcDesc {
	l, pcs := &n.layout.pcDesc, n.load().pcs
	at := func(i int) []byte { return pcs[uint64(i)*l.size:] }
	count := len(pcs) / int(l.size)
	i := sort.Search(count, func(i int) bool { return int64(l.pc.in(at(i))) > int64(addr-n.codeBegin) })
	if i == count {
		return pcDesc{}
	}
	return pcDesc{n.codeBegin + l.pc.in(at(i)), uint32(l.scope.in(at(i)))}
}

// holdsState reports whether a scope lists locals or operands, as only that of a safepoint does.
func (n *nmethod) holdsState(scope uint32) bool {
	s := n.numbers(n.load().scopes, uint64(scope))
	_, _, _ = s.unsigned(), s.unsigned(), s.unsigned()
	locals, expressions := s.unsigned(), s.unsigned()
	return scope != 0 && locals|expressions != 0 && !s.Failed()
}

// placeOf names only the method itself if any part of a scope cannot be read.
func (n *nmethod) placeOf(scope uint32) *place {
	const maxInlineDepth = 256
	if p := n.decodeScope(n.load(), scope, maxInlineDepth); p != nil {
		return p
	}
	own := n.outermost()
	if scope == 0 || n.ownPlace == nil {
		return own
	}
	n.lacksNames = true
	return n.names.unknown(own)
}

func (n *nmethod) decodeScope(t *tables, scope uint32, depth int) *place {
	if p := t.places[scope]; p != nil || scope == 0 || depth == 0 {
		return p
	}
	s := n.numbers(t.scopes, uint64(scope))
	callerScope, methodIndex, bytecodeIndex := s.unsigned(), s.unsigned(), int32(s.unsigned())-1
	if s.Failed() {
		return nil
	}
	m, caller := n.methodAt(vm.WordAt(t.metadata, uint64(methodIndex-1)*wordSize)), n.decodeScope(t, callerScope, depth-1)
	if m == nil || caller == nil && callerScope != 0 {
		return nil
	}
	t.places[scope] = n.names.place(m.function, m.lineAt(bytecodeIndex), caller)
	return t.places[scope]
}
