package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A stub is any blob but a method and the interpreter. Some hold many routines.
type stub struct {
	*reader
	*blob
	role      role
	name      *place
	frameSize int32
	whole     routine // the blob as one routine, if it is one
}

// A routine is a function in a stub.
type routine struct {
	start, end uint64
	name       *place
	analyzer   *flow.Analyzer
	frames     *flow.Frames // of one that is not called like a C function
}

// stubList is the JVM's list of the routines that share blobs. It grows at its head.
type stubList struct {
	list     uint64 // the address of the head, or 0 if the library has no symbol for it
	head     uint64
	routines []*routine
}

func (r *reader) routineAt(addr uint64) *routine {
	const maxRoutines = 1 << 12
	l := &r.stubs
	if head := r.mem.Word(l.list); head != l.head && head != 0 {
		for next, left := head, maxRoutines-len(l.routines); next != l.head && next != 0 && left > 0; left-- {
			desc := r.mem.Span(next, next+stubEndAt+wordSize)
			next = vm.WordAt(desc, stubNextAt)
			if vm.WordAt(desc, stubEndAt) == 0 { // it is being generated
				head = next
				continue
			}
			name := r.names.stub(r.mem.cString(vm.WordAt(desc, stubNameAt)))
			l.routines = append(l.routines, &routine{start: vm.WordAt(desc, stubBeginAt), end: vm.WordAt(desc, stubEndAt), name: name})
		}
		l.head = head
	}
	for _, found := range l.routines {
		if found.start <= addr && addr < found.end {
			return found
		}
	}
	return nil
}

func (s *stub) describe(pc stack.PC) (*unwind.Rule, *place) {
	name := s.name
	in := s.routineAt(pc.Lookup())
	if in != nil {
		name = in.name
	}
	switch {
	case pc.IsReturn() && s.statics[barrierSymbol] != 0 && pc.Addr() == s.mem.Word(s.statics[barrierSymbol]):
		return s.atBarrier(), s.names.stub("continuation's return barrier")
	case pc.IsReturn() && pc.Addr() == s.mem.get(0, s.layout.callStubReturn):
		return s.frames.callStub, s.names.stub("call_stub")
	case pc.IsReturn() && !s.followsCall(pc.Addr()):
		return unwind.NotACall, nil
	}
	switch s.role {
	case roleFrameless:
		return s.frames.rule(s.frames.Called, stack.KindTrampoline, stack.ViaRuntime), name
	case roleAdapter:
		return s.swept(pc, s.frames.atAdapter), name
	case roleMethodEntry:
		return s.swept(pc, s.frames.atMethodEntry), name
	case roleHandler, roleCatcher, roleSafepoint, roleForwarder, roleDeoptimizer:
		return s.handled(pc, &s.whole, s.role), name
	default:
		if in != nil && roleOf(in.name.name) == roleHandler {
			return s.handled(pc, in, roleHandler), name
		}
		return s.analyzed(pc, in), name
	}
}

func (s *stub) atBarrier() *unwind.Rule {
	if c := s.findContinuations(); c != nil {
		return c.barrierRule()
	}
	return &unwind.Rule{Kind: stack.KindTrampoline, End: stack.EndNoRule}
}

func (s *stub) swept(pc stack.PC, entry *flow.Known) *unwind.Rule {
	if s.whole.frames == nil {
		code := arch.Bytes{Data: s.mem.Span(s.codeBegin, s.codeEnd), Start: s.codeBegin}
		s.whole.frames = s.frames.Sweep(flow.Routine{Code: code, Otherwise: always(entry)})
	}
	return s.frames.rule(s.whole.frames.At(pc.Lookup()), stack.KindTrampoline, stack.ViaAnalysis)
}

// declared trusts the blob's frame size, which holds during its call to the JVM.
func (s *stub) declared(pc stack.PC) *unwind.Rule {
	if !pc.IsReturn() || s.frameSize == 0 {
		return s.frames.rule(flow.NoFrame, stack.KindTrampoline, stack.ViaRuntime)
	}
	return s.frames.rule(s.frames.compiled(s.frameSize), stack.KindTrampoline, stack.ViaRuntime)
}

func (s *stub) analyzed(pc stack.PC, in *routine) *unwind.Rule {
	if in == nil && s.frameSize > 0 {
		in = &s.whole
	}
	var found *unwind.Rule
	if in != nil {
		if in.analyzer == nil {
			in.analyzer = s.analyzerOf(in.start, in.end)
		}
		found = in.analyzer.InFunction(in.start, in.end, pc)
	}
	if found == nil && (!pc.IsReturn() || s.frameSize == 0) {
		// A routine may jump into the one before it, and the blob may still be being filled.
		const reach = 32 << 10
		found = s.analyzerOf(max(s.codeBegin, pc.Addr()-min(pc.Addr(), reach)), min(s.codeEnd, pc.Addr()+reach)).ToReturn(pc)
	}
	if found == nil {
		return s.declared(pc)
	}
	rule := *found
	rule.Kind = stack.KindTrampoline
	return &rule
}

func (s *stub) analyzerOf(start, end uint64) *flow.Analyzer {
	return flow.Unaligned(s.target.CPU, arch.Bytes{Data: s.mem.Span(start, end), Start: start})
}

// followsCall is true if the code cannot be read any more.
func (r *reader) followsCall(addr uint64) bool {
	const longestCall = 8
	return r.target.CPU.FollowsCall(arch.Bytes{Data: r.mem.Peek(addr-longestCall, longestCall), Start: addr - longestCall}, addr)
}
