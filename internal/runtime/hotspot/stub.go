package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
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
	shapes    *shapes
	whole     routine // the blob as one routine, if it is one
}

// A routine is a function in a stub.
type routine struct {
	start, end uint64
	name       *place
	analyzer   *flow.Analyzer
	shapes     *shapes // of a handler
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
			if next = vm.WordAt(desc, stubNextAt); vm.WordAt(desc, stubEndAt) == 0 { // it is being generated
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
	case pc.IsReturn() && pc.Addr() == s.mem.get(0, s.layout.callStubReturn):
		return callStub, s.names.stub("call_stub")
	case pc.IsReturn() && !s.followsCall(pc.Addr()):
		return notACall, nil
	}
	switch s.role {
	case roleFrameless:
		called := calledState()
		return s.rule(called.shape(), stack.KindTrampoline, stack.ViaRuntime), name
	case roleAdapter:
		entry := calledState()
		entry.regs[amd64.R13] = value{base: callerSP} // as the interpreter leaves it, for when rsp has been aligned
		return s.swept(pc, entry), name
	case roleMethodEntry:
		return s.swept(pc, methodEntryState()), name
	case roleHandler, roleCatcher, roleSafepoint, roleForwarder, roleDeoptimizer:
		return s.handled(pc, &s.whole, s.role), name
	default:
		if in != nil && roleOf(in.name.name) == roleHandler {
			return s.handled(pc, in, roleHandler), name
		}
		return s.analyzed(pc, in), name
	}
}

// callStub is the rule for the frame through which C++ calls Java. Java code saves no register for
// its caller, so this frame has them all.
var callStub = func() *unwind.Rule {
	fromFP := func(offset int) unwind.Recipe { return unwind.FromCFA(int64(offset - 2*wordSize)).Load() }
	rule := &unwind.Rule{
		Kind: stack.KindTrampoline, Via: stack.ViaRuntime, CFA: unwind.FromRegister(amd64.RBP, 2*wordSize), Return: fromFP(wordSize),
		Saved: []unwind.Saved{{Reg: amd64.RBP, Recipe: fromFP(0)}},
	}
	for i, reg := range []unwind.Reg{amd64.RBX, amd64.R12, amd64.R13, amd64.R14, amd64.R15} {
		rule.Saved = append(rule.Saved, unwind.Saved{Reg: reg, Recipe: fromFP(callStubSavedSlot - i*wordSize)})
	}
	return rule
}()

func (s *stub) swept(pc stack.PC, entry state) *unwind.Rule {
	if s.shapes == nil {
		s.shapes = (&sweep{code: s.mem.Span(s.codeBegin, s.codeEnd), start: s.codeBegin, otherwise: always(entry)}).run()
	}
	return s.rule(s.shapes.at(pc.Lookup()-s.codeBegin), stack.KindTrampoline, stack.ViaAnalysis)
}

// declared trusts the blob's frame size, which holds during its call to the JVM.
func (s *stub) declared(pc stack.PC) *unwind.Rule {
	if !pc.IsReturn() || s.frameSize == 0 {
		return s.rule(shape{}, stack.KindTrampoline, stack.ViaRuntime)
	}
	built := compiledState(s.frameSize)
	return s.rule(built.shape(), stack.KindTrampoline, stack.ViaRuntime)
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
	convention := s.target.CPU.Convention()
	convention.CallAlignment = 0
	return flow.New(s.target.CPU, arch.Bytes{Data: s.mem.Span(start, end), Start: start}, flow.Module{Convention: &convention})
}
