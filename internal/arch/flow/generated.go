package flow

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Generated follows the code that a runtime generates for one CPU. Such code keeps no calling
// convention: it moves its return address about, and hands on no register but the frame pointer.
// In return the runtime knows the frame at certain points. [Generated.Sweep] goes on from such
// points, and [Generated.Ahead] goes from a pc to one. It is safe for concurrent use.
type Generated struct {
	// Called is the frame of code that has just been called.
	Called Frame
	// Linked is a frame that ends with the record that the frame pointer points to.
	Linked Frame

	machine machine
	cpu     arch.CPU
}

// NewGenerated returns the analysis for a CPU.
func NewGenerated(cpu arch.CPU) *Generated {
	m := newMachine(cpu.Layout(), cpu.Convention())
	m.generated = true
	m.preserved = []unwind.Reg{m.fp}
	m.Scratch = 0
	g := &Generated{machine: m, cpu: cpu}
	g.Called = g.frameOf(m.atEntry())
	g.Linked = Frame{SP: In(m.fp, m.SavedFP+2*m.word), PC: AtCallerSP(-m.word), FP: AtCallerSP(-2 * m.word)}
	return g
}

// A Frame says where the caller's registers are at one pc. Frames can be compared.
type Frame struct {
	SP, PC, FP Place
	// Subject is one more value that the runtime wants followed, such as the method that is running.
	Subject Place
	// Local says that the caller is the same frame, which has called a part of its own code.
	Local bool
}

// NoFrame is the frame of which nothing is known.
var NoFrame Frame

// Found reports whether the caller can be found.
func (f Frame) Found() bool { return f.SP.Found() && f.PC.Found() }

// In is the value of a register plus an offset.
func In(reg unwind.Reg, offset int32) Place { return Place{inRegister, reg, offset} }

// At is the word at an offset from a register.
func At(reg unwind.Reg, offset int32) Place { return Place{atRegister, reg, offset} }

// AtCallerSP is the word at an offset from the caller's stack pointer.
func AtCallerSP(offset int32) Place { return Place{how: atCFA, off: offset} }

// Found reports whether the value can be had.
func (p Place) Found() bool { return p.how != nowhere }

// InMemory reports whether the value is a word in memory.
func (p Place) InMemory() bool { return p.how == atRegister || p.how == atCFA }

// Above returns the offset of a place that [In] made of the given register.
func (p Place) Above(reg unwind.Reg) (offset int32, ok bool) {
	return p.off, p.how == inRegister && p.reg == reg
}

// Read returns the value that one of the frame's places has in a walk.
func (f Frame) Read(p Place, cursor *unwind.Cursor) (uint64, bool) {
	var from uint64
	var ok bool
	switch {
	case p.how == inRegister, p.how == atRegister:
		from, ok = cursor.Reg(p.reg)
	case p.how == atCFA && f.SP.how != atCFA:
		from, ok = f.Read(f.SP, cursor)
	}
	if ok && p.InMemory() {
		return cursor.Word(from + uint64(p.off))
	}
	return from + uint64(p.off), ok
}

// Rule returns a new rule for a frame. If that has no caller, the rule ends the walk.
func (g *Generated) Rule(f Frame, kind stack.Kind, via stack.Via) *unwind.Rule {
	if !f.Found() {
		return &unwind.Rule{Kind: kind, End: stack.EndNoRule}
	}
	rule := g.machine.rule(&shape{cfa: f.SP, ret: f.PC, saved: [maxPreserved]Place{f.FP}, via: via})
	rule.Kind = kind
	rule.Lost |= g.cpu.Layout().CalleeSaved &^ unwind.RegSetOf(g.machine.fp)
	return rule
}

// stateOf returns the state that all of the frames describe.
func (g *Generated) stateOf(frames []Frame) *state {
	m, s := &g.machine, &state{changed: true}
	put := func(p Place, v value) {
		switch p.how {
		case inRegister:
			s.regs[p.reg] = v.plus(-p.off)
		case atRegister:
			if !s.regs[p.reg].known() {
				s.regs[p.reg] = value{base: inner}
			}
			m.store(s, s.regs[p.reg].plus(p.off), v)
		case atCFA:
			m.store(s, m.cfa().plus(p.off), v)
		case nowhere:
		}
	}
	for _, f := range frames {
		put(f.SP, m.cfa())
		put(f.PC, value{base: returnAddress})
		put(f.FP, initial(m.fp))
		put(f.Subject, value{base: subject})
	}
	m.nameStackPointer(s)
	return s
}

// frameOf is the reverse of stateOf.
func (g *Generated) frameOf(s *state) Frame {
	m := &g.machine
	if pc := m.find(s, value{base: localReturn}); pc.Found() {
		return Frame{SP: m.above(pc), PC: pc, FP: In(m.fp, 0), Local: true}
	}
	f := Frame{PC: m.find(s, value{base: returnAddress}), FP: m.find(s, initial(m.fp)), Subject: m.find(s, value{base: subject})}
	f.SP, _ = m.findCFA(s, false)
	if !f.Found() {
		return Frame{Subject: f.Subject}
	}
	return f
}

// above returns the least that the stack pointer can be once the word in a place has been taken off the stack.
func (m *machine) above(p Place) Place {
	if p.how == atRegister {
		return In(p.reg, p.off+m.word)
	}
	return In(m.sp, 0)
}

// Ahead finds the frame at addr from the code that runs next, for a runtime that links all of its
// frames by the frame pointer. Code that goes on to take its frame down has [Generated.Linked]. Code
// that builds one, or returns, shows where its return address is. Since callers are found by their
// frame pointers, the stack pointer in the result may lie below arguments that are to be removed.
//
// isTailCall is asked about each jump that is indirect or leaves the text. The result may be [NoFrame].
func (g *Generated) Ahead(text arch.Bytes, addr uint64, isTailCall func(jump uint64) bool) Frame {
	return g.ahead(text, addr, isTailCall, func(*arch.Inst) bool { return false })
}

// AheadInFunction is a quicker [Generated.Ahead] for code that makes no tail calls, and neither calls nor
// goes through the frame pointer unless it has built its frame.
func (g *Generated) AheadInFunction(text arch.Bytes, addr uint64) Frame {
	return g.ahead(text, addr, func(uint64) bool { return false }, g.needsFrame)
}

func (g *Generated) needsFrame(inst *arch.Inst) bool {
	return inst.Flow == arch.Call || slices.ContainsFunc(inst.Effects(), func(e arch.Effect) bool {
		return e.Op == arch.Load && e.Src == g.machine.fp || e.Op == arch.Store && e.Dst == g.machine.fp
	})
}

func (g *Generated) ahead(text arch.Bytes, addr uint64, isTailCall func(jump uint64) bool, needsFrame func(*arch.Inst) bool) Frame {
	const maxSteps = 2000
	s := search{machine: g.machine, a: &Analyzer{cpu: g.cpu, text: text}, budget: maxSteps}
	s.loads = new([]value)
	s.Preserved = ^unwind.RegSet(0)
	var found, otherwise Frame
	s.atCall = func(*path, *arch.Inst) outcome {
		otherwise = g.Linked // a few calls are made with no frame
		return returns
	}
	s.atExit = func(*path, *arch.Inst) bool { return false }
	s.atStep = func(p *path, inst *arch.Inst) bool {
		fp := p.regs[s.fp]
		leaves := inst.Flow == arch.Jump && (inst.Indirect || inst.Target-text.Start >= uint64(len(text.Data)))
		switch {
		case p.used == maxSlots: // a word that it writes now would be taken for what was there
		case inst.Flow == arch.Return:
			found = s.unbuilt(p.regs[inst.Through])
		case leaves && !isTailCall(p.addr):
		case leaves && s.CallPushes:
			found = s.unbuilt(s.load(&p.state, p.regs[s.sp]))
		case leaves:
			found = s.unbuilt(p.regs[s.Link])
		case needsFrame(inst):
			found = g.Linked
		case !inst.Writes().Has(s.fp):
			return false
		case copies(inst, s.fp, s.sp):
			found = s.unbuilt(s.load(&p.state, fp.plus(s.SavedFP+s.word)))
		default:
			found = g.Linked
		}
		if found.Found() {
			s.budget = 0
		}
		return true
	}
	s.run(pathFrom(addr))
	if found.Found() {
		return found
	}
	return otherwise
}

// copies reports whether all that an instruction does is to set dst from src.
func copies(inst *arch.Inst, dst, src unwind.Reg) bool {
	e := inst.Effects()
	return len(e) == 1 && e[0].Op == arch.Move && e[0].Dst == dst && e[0].Src == src
}

// unbuilt returns the frame of code that has left the frame pointer alone, and will return to pc.
func (s *search) unbuilt(pc value) Frame {
	switch at := s.origin(pc, value{}); {
	case at.how == inRegister && at.off == 0:
		return Frame{SP: s.above(at), PC: at, FP: In(s.fp, 0)}
	case at.how == atRegister && at.reg == s.sp && at.off >= 0:
		return Frame{SP: s.above(at), PC: AtCallerSP(-s.word), FP: In(s.fp, 0)}
	}
	return NoFrame
}
