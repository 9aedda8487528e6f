package hotspot

import (
	"bytes"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// An nmethod is a Java method that C1 or C2 has compiled, or the wrapper of a native one.
type nmethod struct {
	*reader
	*blob
	kind       stack.Kind
	methodAddr uint64
	ownPlace   *place // nil until the method has been read

	frameSize, originalPC                int32
	frameComplete                        uint64
	entry, verifiedEntry, osrEntry       uint64
	stubsBegin, deoptEntry, deoptMHEntry uint64
	pcs, scopes, metadata                [2]uint64

	tables *tables // nil while they are not held
	shapes *shapes // nil until a pc between safepoints needs them
}

// tables are a method's debug data: its PcDescs lead to scopes, which lead to methods.
type tables struct {
	pcs, scopes, metadata []byte
	places                map[uint32]*place // by the offset of a scope
	missing               bool              // the code was freed before they were read
}

// Tables are larger than the code, so only those used of late are held.
const maxLoadedBytes = 16 << 20

func (r *reader) newNMethod(b *blob, header []byte, role role) *nmethod {
	l := &r.layout.nmethod
	at := func(f formula) uint64 { return f.in(header, b.header) }
	n := &nmethod{
		reader: r, blob: b, kind: stack.KindJIT,
		frameSize: r.frameSize(header), originalPC: int32(l.originalPC.in(header)),
		frameComplete: b.codeBegin + r.layout.blob.frameComplete.in(header),
		entry:         at(l.entry), verifiedEntry: at(l.verifiedEntry), osrEntry: at(l.osrEntry),
		stubsBegin: at(l.stubs), deoptEntry: at(l.deoptHandler), deoptMHEntry: at(l.deoptMHHandler),
	}
	if role == roleNativeWrapper {
		if n.kind = stack.KindVMNative; n.frameSize == 0 { // a method handle's jump to its target
			n.kind = stack.KindTrampoline
		}
	} else {
		for i := range 2 {
			n.pcs[i], n.scopes[i], n.metadata[i] = at(l.pcs[i]), at(l.scopes[i]), at(l.metadata[i])
		}
	}
	n.methodAddr = at(l.method)
	return n
}

// outermost is the method itself, for a pc that has no scope.
func (n *nmethod) outermost() *place {
	if n.ownPlace == nil {
		m := n.methodAt(n.methodAddr)
		if m == nil {
			n.lacksNames = true
			return n.names.unknown(nil)
		}
		n.ownPlace = n.names.place(m.function, m.lineAt(0), nil)
	}
	return n.ownPlace
}

func (n *nmethod) describe(pc stack.PC) (*unwind.Rule, *place) {
	if pc.IsReturn() && n.kind == stack.KindJIT && (pc.Addr() == n.deoptEntry || pc.Addr() == n.deoptMHEntry) {
		return n.deoptimized(), n.outermost()
	}
	if n.load().missing {
		return n.rule(shape{}, n.kind, stack.ViaRuntime), n.outermost()
	}
	desc := n.descAfter(pc.Lookup())
	atDesc := pc.IsReturn() && desc.pc == pc.Addr()
	if atDesc && n.holdsState(desc.scope) {
		return n.rule(n.builtShape(), n.kind, stack.ViaRuntime), n.placeOf(desc.scope)
	}
	if pc.IsReturn() && !atDesc && !n.followsCall(pc.Addr()) {
		return notACall, nil
	}
	sh, kind, via, at := n.shapeAt(pc.Lookup()), n.kind, stack.ViaAnalysis, n.outermost()
	if sh == n.builtShape() {
		via = stack.ViaRuntime
	}
	frameless := sh.sp == source{found: true, reg: amd64.RSP, offset: wordSize}
	switch {
	case frameless && pc.Addr() >= n.stubsBegin && n.frameSize > 0:
		kind, at = stack.KindTrampoline, n.names.stub("static call stub")
	case desc.scope != 0 && n.isBuilt(sh):
		n.checkNonSafepoints()
		at = n.placeOf(desc.scope)
	}
	return n.rule(sh, kind, via), at
}

func (n *nmethod) builtShape() shape {
	built := compiledState(n.frameSize)
	return built.shape()
}

func (n *nmethod) isBuilt(sh shape) bool {
	return sh.sp.reg != amd64.RSP || sh.sp.offset >= n.frameSize
}

// deoptimized is the rule for a frame whose return address the JVM has turned to the method's
// handler. The frame keeps the original.
func (n *nmethod) deoptimized() *unwind.Rule {
	rule := *n.rule(n.builtShape(), n.kind, stack.ViaRuntime)
	rule.Identify = func(frame *unwind.Cursor, location *stack.Location) {
		original, _ := source{load: true, reg: amd64.RSP, offset: n.originalPC}.read(frame)
		if desc := n.descAfter(original - 1); desc.pc == original {
			location.Token = n.names.token(n.placeOf(desc.scope))
		}
	}
	return &rule
}

func (n *nmethod) shapeAt(addr uint64) shape {
	if n.shapes == nil {
		code := n.mem.Span(n.codeBegin, n.codeEnd)
		if code == nil || !n.isThere(n.blob) {
			return shape{}
		}
		n.shapes = n.sweep(code)
	}
	return n.shapes.at(addr - n.codeBegin)
}

func (n *nmethod) sweep(code []byte) *shapes {
	called, built := calledState(), compiledState(n.frameSize)
	s := sweep{code: code, start: n.codeBegin, given: map[uint32]*state{}}
	give := func(addr uint64, s2 *state) {
		if addr-n.codeBegin < uint64(len(code)) {
			s.given[uint32(addr-n.codeBegin)] = s2
		}
	}
	give(n.entry, &called)
	give(n.verifiedEntry, &called)
	give(n.osrEntry, &called)
	// To retire a method the JVM writes a jump over its first instruction, whatever that was.
	const jump = 0xe9
	lostFrom := n.frameComplete
	if offset := n.verifiedEntry - n.codeBegin; offset < uint64(len(code)) && code[offset] == jump && n.frameComplete > n.verifiedEntry {
		lostFrom = n.verifiedEntry
		give(n.frameComplete, &built)
	}
	loadMethod := []byte{0x48, 0xbb} // mov $method, %rbx
	s.otherwise = func(offset uint32) *state {
		switch addr := n.codeBegin + uint64(offset); {
		case addr < n.verifiedEntry, addr >= n.stubsBegin && bytes.HasPrefix(afterPadding(code[offset:]), loadMethod):
			return &called
		case lostFrom < addr && addr < n.frameComplete:
			return new(state)
		}
		return &built
	}
	return s.run()
}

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
