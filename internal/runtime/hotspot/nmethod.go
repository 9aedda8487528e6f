package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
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

	frameSize, originalPC          int32
	frameComplete                  uint64
	entry, verifiedEntry, osrEntry uint64
	stubsBegin, exceptionEntry     uint64
	deoptEntry, deoptMHEntry       uint64
	pcs, scopes, metadata          [2]uint64

	tables *tables      // nil while they are not held
	swept  *flow.Frames // nil until a pc between safepoints needs them
}

func (r *reader) newNMethod(b *blob, header []byte, role role) *nmethod {
	l := &r.layout.nmethod
	at := func(f formula) uint64 { return f.in(header, b.header) }
	n := &nmethod{
		reader: r, blob: b, kind: stack.KindJIT,
		frameSize: r.frameSize(header), originalPC: int32(l.originalPC.in(header)),
		frameComplete: b.codeBegin + r.layout.blob.frameComplete.in(header),
		entry:         at(l.entry), verifiedEntry: at(l.verifiedEntry), osrEntry: at(l.osrEntry),
		stubsBegin: at(l.stubs), exceptionEntry: at(l.exceptionHandler), deoptEntry: at(l.deoptHandler), deoptMHEntry: at(l.deoptMHHandler),
	}
	if role == roleNativeWrapper {
		n.kind = stack.KindVMNative
		if n.frameSize == 0 { // a method handle's jump to its target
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
	rule, at := n.describeAny(pc)
	switch {
	case n.kind != stack.KindVMNative || at == nil:
	case at.name == entryMethod && pc.IsReturn(): // it takes its stack pointer back from the thread, which hides the frame's size
		return n.frames.rule(n.built(), n.kind, stack.ViaRuntime), at
	case at.name == yieldMethod:
		yielding := *rule
		yielding.Identify = func(frame *unwind.Cursor, _ *stack.Location) { *n.isYielding.In(frame) = true }
		return &yielding, at
	}
	return rule, at
}

func (n *nmethod) describeAny(pc stack.PC) (*unwind.Rule, *place) {
	if pc.IsReturn() && n.kind == stack.KindJIT && (pc.Addr() == n.deoptEntry || pc.Addr() == n.deoptMHEntry) {
		return n.deoptimized(), n.outermost()
	}
	if n.load().missing {
		return n.frames.rule(flow.NoFrame, n.kind, stack.ViaRuntime), n.outermost()
	}
	desc := n.descAfter(pc.Lookup())
	atDesc := pc.IsReturn() && desc.pc == pc.Addr()
	if atDesc && n.holdsState(desc.scope) {
		return n.frames.rule(n.built(), n.kind, stack.ViaRuntime), n.placeOf(desc.scope)
	}
	if pc.IsReturn() && !atDesc && !n.followsCall(pc.Addr()) {
		return unwind.NotACall, nil
	}
	f, kind, via, at := n.frameAt(pc), n.kind, stack.ViaAnalysis, n.outermost()
	if f == n.built() {
		via = stack.ViaRuntime
	}
	switch {
	case f.SP == n.frames.Called.SP && pc.Addr() >= n.stubsBegin && n.frameSize > 0:
		kind, at = stack.KindTrampoline, n.names.stub("static call stub")
	case desc.scope != 0 && n.isBuilt(f):
		n.checkNonSafepoints()
		at = n.placeOf(desc.scope)
	}
	return n.frames.rule(f, kind, via), at
}

func (n *nmethod) built() flow.Frame { return n.frames.compiled(n.frameSize) }

func (n *nmethod) isBuilt(f flow.Frame) bool {
	size, fromSP := f.SP.Above(n.frames.sp)
	return !fromSP || size >= n.frameSize && f.PC.InMemory()
}

// deoptimized is the rule for a frame whose return address the JVM has turned to the method's
// handler. The frame keeps the original.
func (n *nmethod) deoptimized() *unwind.Rule {
	rule := *n.frames.rule(n.built(), n.kind, stack.ViaRuntime)
	rule.Identify = func(frame *unwind.Cursor, location *stack.Location) {
		original, _ := n.built().Read(flow.At(n.frames.sp, n.originalPC), frame)
		if desc := n.descAfter(original - 1); desc.pc == original {
			location.Token = n.names.token(n.placeOf(desc.scope))
		}
	}
	return &rule
}

func (n *nmethod) frameAt(pc stack.PC) flow.Frame {
	addr := pc.Lookup()
	if n.swept != nil {
		return n.swept.At(addr)
	}
	// Most methods are sampled at only a few places, so all of one is swept only if nothing less will do.
	if !pc.IsReturn() { // a call need not return, and then other code follows it
		if f := n.frameAhead(addr); f.Found() {
			return f
		}
	}
	end := n.codeEnd
	if addr < n.frameComplete {
		end = min(end, n.frameComplete)
	}
	code := n.mem.Span(n.codeBegin, end)
	if code == nil || !n.isThere(n.blob) {
		return flow.NoFrame
	}
	frames := n.sweep(arch.Bytes{Data: code, Start: n.codeBegin})
	if end == n.codeEnd {
		n.swept = frames
	}
	return frames.At(addr)
}

// nearbyCode is how much is read around a pc.
const nearbyCode = 4096

// frameAhead finds a frame that is whole, or not there at all, from the next few instructions.
func (n *nmethod) frameAhead(addr uint64) flow.Frame {
	start := addr - min(addr-n.codeBegin, nearbyCode/4)
	code := arch.Bytes{Data: n.mem.Fill(n.nearby[:min(nearbyCode, n.codeEnd-start)], start), Start: start}
	depth, ok := n.frames.DepthAhead(code, addr, func(returnAddr uint64) (int32, bool) {
		desc := n.descAfter(returnAddr - 1)
		return n.frameSize, desc.pc == returnAddr && n.holdsState(desc.scope)
	})
	calledDepth, _ := n.frames.Called.SP.Above(n.frames.sp)
	switch {
	case !ok || !n.isThere(n.blob):
	case depth.Bytes == calledDepth:
		return n.frames.Called
	case depth.Bytes == n.frameSize && !depth.Unsaved:
		return n.built()
	}
	return flow.NoFrame
}

func (n *nmethod) sweep(code arch.Bytes) *flow.Frames {
	f := n.frames
	if f.mend != nil {
		f.mend(code.Data)
	}
	built := f.Known(n.built())
	entries := map[uint64]*flow.Known{n.exceptionEntry: built, n.deoptEntry: built, n.deoptMHEntry: built}
	for _, addr := range []uint64{n.entry, n.verifiedEntry, n.osrEntry} {
		entries[addr] = f.atCall
	}
	// To retire a method the JVM writes a jump over its first instruction.
	var first arch.Inst
	_, fromEntry := arch.Around(code, n.verifiedEntry)
	f.cpu.Decode(fromEntry, n.verifiedEntry, &first)
	lostFrom := n.frameComplete
	switch retired := first.Flow != arch.Next && n.frameComplete > n.verifiedEntry; {
	case retired && f.startsWithNop:
		entries[n.verifiedEntry+uint64(first.Len)] = f.atCall
	case retired:
		lostFrom = n.verifiedEntry
		entries[n.frameComplete] = built
	}
	return f.Sweep(flow.Routine{Code: code, Entries: entries, Otherwise: func(addr uint64) *flow.Known {
		switch {
		case addr < n.verifiedEntry, addr >= n.stubsBegin: // all stubs but the handlers pass a call on
			return f.atCall
		case lostFrom < addr && addr < n.frameComplete:
			return f.unknown
		}
		return built
	}})
}
