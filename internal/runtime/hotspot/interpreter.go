package hotspot

import (
	"sort"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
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
	frames     *flow.Frames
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
		return in.frames.rule(flow.NoFrame, stack.KindTrampoline, stack.ViaRuntime), in.names.stub("Interpreter")
	}
	c := in.codelets[i]
	afterCall := pc.IsReturn() && in.target.CPU.FollowsCall(arch.Bytes{Data: c.code, Start: c.start}, pc.Addr())
	built := in.frames.interpreted
	f, via := built, stack.ViaRuntime
	switch {
	case pc.IsReturn() && c.role == roleResume:
		// Its own calls to the JVM are the only ones that it makes.
		if swept := in.frameAt(c, pc.Lookup()); afterCall && swept.Local {
			f = swept
		}
	case pc.IsReturn() && !afterCall:
		return unwind.NotACall, nil
	default:
		f = in.frameAt(c, pc.Lookup())
	}
	if f != built {
		via = stack.ViaAnalysis
	}
	if !f.Subject.Found() {
		return in.frames.rule(f, stack.KindTrampoline, via), c.name
	}
	frame := interpretedFrame{reader: in.reader, Frame: f, entering: c.role == roleMethodEntry}
	frame.bcpInRegister = !pc.IsReturn() || c.role == roleBytecode && !in.frameAt(c, pc.Addr()+localCallSkip).Local
	rule := *in.frames.rule(f, stack.KindInterpreted, via)
	rule.Identify = frame.identify
	return &rule, nil
}

// On x86-64, a call to the codelet's own code is followed by a jump over that code.
const localCallSkip = 5

func (in *interpreter) frameAt(c *codelet, addr uint64) flow.Frame {
	if c.frames == nil {
		f := in.frames
		first, usual := f.inInterpreted, f.inInterpreted
		switch c.role {
		case roleMethodEntry:
			first = f.atMethodEntry
		case roleStub:
			first, usual = f.atCall, f.atCall
		default:
		}
		// The code is aligned, and what comes before it is never written.
		offset := in.layout.codelet.headerSize
		for offset < uint64(len(c.code)) && c.code[offset] == 0 {
			offset++
		}
		offset -= offset % f.alignment
		code := arch.Bytes{Data: c.code[offset:], Start: c.start + offset}
		c.frames = f.Sweep(flow.Routine{Code: code, Entries: map[uint64]*flow.Known{code.Start: first}, Otherwise: always(usual), CallsItself: true})
	}
	return c.frames.At(addr)
}

// An interpretedFrame names the frames at one pc of the interpreter.
type interpretedFrame struct {
	*reader
	flow.Frame
	entering bool
	// bcpInRegister says that a register points to the bytecode, and the frame's copy may be out of date.
	bcpInRegister bool
}

func (f interpretedFrame) identify(frame *unwind.Cursor, location *stack.Location) {
	addr, ok := f.Read(f.Subject, frame)
	if !ok {
		return
	}
	m := f.methodAt(addr)
	if m == nil {
		location.Token = f.names.token(f.names.unknown(nil))
		return
	}
	index, ok := f.bytecodeIndex(frame, m)
	if !ok && !m.native && !f.entering { // it is another method by now
		location.Token = f.names.token(f.names.unknown(nil))
		return
	}
	if m.native {
		location.Kind = stack.KindVMNative
	}
	location.Token = f.tokenAt(m, index)
}

func (f interpretedFrame) bytecodeIndex(frame *unwind.Cursor, m *method) (int32, bool) {
	if f.bcpInRegister {
		if bcp, ok := frame.Reg(f.frames.bcp); ok && bcp-m.code < m.codeSize {
			return int32(bcp - m.code), true
		}
	}
	if !f.entering {
		if bcp, ok := f.Read(f.frames.savedBCP, frame); ok && bcp-m.code < m.codeSize {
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
