package hotspot

import (
	"sort"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// The interpreter is machine code that the JVM generates when it starts, in parts called codelets:
// one for each bytecode, for each kind of method entry, and so on.
type interpreter struct {
	*reader
	codelets []*codelet
}

type codelet struct {
	start, end uint64 // with its header
	name       *place
	role       role
	code       []byte
	shapes     *shapes
}

// readCodelets also copies their code, which is small, so that it outlasts the process.
func (in *interpreter) readCodelets() {
	l := &in.layout.codelet
	queue := in.mem.get(0, l.queue)
	start := in.mem.get(queue, l.buffer)
	for rest := in.mem.Span(start, start+in.mem.get(queue, l.end)); len(rest) > 0; {
		size := l.size.in(rest)
		if size <= l.headerSize || size > uint64(len(rest)) {
			return
		}
		description := in.mem.cString(l.description.in(rest))
		kind, _, _ := strings.Cut(description, " (")
		role, ok := codeletRoles[kind]
		if !ok {
			role = roleBytecode
		}
		in.codelets = append(in.codelets, &codelet{start: start, end: start + size, name: in.names.stub("Interpreter: " + description), role: role, code: rest[:size]})
		start, rest = start+size, rest[size:]
	}
}

func (in *interpreter) describe(pc stack.PC) (*unwind.Rule, *place) {
	if len(in.codelets) == 0 {
		in.readCodelets()
	}
	i := sort.Search(len(in.codelets), func(i int) bool { return in.codelets[i].end > pc.Lookup() })
	if i == len(in.codelets) || pc.Lookup() < in.codelets[i].start {
		return in.rule(shape{}, stack.KindTrampoline, stack.ViaRuntime), in.names.stub("Interpreter")
	}
	c := in.codelets[i]
	afterCall := pc.IsReturn() && amd64.CPU{}.FollowsCall(arch.Bytes{Data: c.code, Start: c.start}, pc.Addr())
	built := interpretedState()
	sh, via := built.shape(), stack.ViaRuntime
	switch {
	case pc.IsReturn() && c.role == roleResume:
		// Its own calls to the JVM are the only ones that it makes.
		if swept := in.shapeAt(c, pc.Lookup()); afterCall && swept.local {
			sh = swept
		}
	case pc.IsReturn() && !afterCall:
		return notACall, nil
	default:
		sh = in.shapeAt(c, pc.Lookup())
	}
	if sh != built.shape() {
		via = stack.ViaAnalysis
	}
	if !sh.method.found {
		return in.rule(sh, stack.KindTrampoline, via), c.name
	}
	frame := interpretedFrame{reader: in.reader, method: sh.method, entering: c.role == roleMethodEntry}
	frame.bcpInRegister = !pc.IsReturn() || c.role == roleBytecode && !in.shapeAt(c, pc.Addr()+localCallSkip).local
	rule := *in.rule(sh, stack.KindInterpreted, via)
	rule.Identify = frame.identify
	return &rule, nil
}

// A call to the codelet's own code is followed by a jump over that code.
const localCallSkip = 5

func (in *interpreter) shapeAt(c *codelet, addr uint64) shape {
	if c.shapes == nil {
		first, usual := interpretedState(), interpretedState()
		switch c.role {
		case roleMethodEntry:
			first = methodEntryState()
		case roleStub:
			first, usual = calledState(), calledState()
		default:
		}
		// The code is aligned, and what comes before it is never written.
		offset := in.layout.codelet.headerSize
		for offset < uint64(len(c.code)) && c.code[offset] == 0 {
			offset++
		}
		s := sweep{code: c.code, start: c.start, header: uint32(offset), given: map[uint32]*state{uint32(offset): &first}, otherwise: always(usual), callsItself: true}
		c.shapes = s.run()
	}
	return c.shapes.at(addr - c.start)
}

// An interpretedFrame names the frames at one pc of the interpreter.
type interpretedFrame struct {
	*reader
	method   source
	entering bool
	// bcpInRegister says that r13 points to the bytecode, and the frame's copy may be out of date.
	bcpInRegister bool
}

func (f interpretedFrame) identify(frame *unwind.Cursor, location *stack.Location) {
	addr, ok := f.method.read(frame)
	if !ok {
		return
	}
	location.Token = f.names.token(f.names.unknown(nil))
	m := f.methodAt(addr)
	if m == nil {
		return
	}
	index, ok := f.bytecodeIndex(frame, m)
	if !ok && !m.native && !f.entering { // it is another method by now
		return
	}
	if m.native {
		location.Kind = stack.KindVMNative
	}
	location.Token = f.tokenAt(m, index)
}

func (f interpretedFrame) bytecodeIndex(frame *unwind.Cursor, m *method) (int32, bool) {
	if f.bcpInRegister {
		if bcp, ok := frame.Reg(amd64.R13); ok && bcp-m.code < m.codeSize {
			return int32(bcp - m.code), true
		}
	}
	if !f.entering {
		if bcp, ok := (source{load: true, reg: amd64.RBP, offset: bcpSlot}).read(frame); ok && bcp-m.code < m.codeSize {
			return int32(bcp - m.code), true
		}
	}
	return 0, false
}

func (r *reader) tokenAt(m *method, index int32) uint64 {
	token, ok := m.tokens[index]
	if !ok {
		if m.tokens == nil {
			m.tokens = map[int32]uint64{}
		}
		token = r.names.token(r.names.place(m.function, m.lineAt(index), nil))
		m.tokens[index] = token
	}
	return token
}
