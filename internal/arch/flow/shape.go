package flow

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxPreserved = 15

// A Place says how to get a value from a frame.
type Place struct {
	how how
	reg unwind.Reg
	off int32
}

type how uint8

const (
	nowhere    how = iota
	inRegister     // reg + off
	atRegister     // the word at reg + off
	atCFA          // the word at the CFA + off
)

// A shape is a rule in a form that can be compared. The zero value is no rule.
type shape struct {
	cfa     Place
	cfaPlus int32 // added to a CFA that is loaded from memory
	ret     Place
	saved   [maxPreserved]Place // in the order of machine.preserved
	via     stack.Via
}

// shapeOf describes the frame in a state that was followed from a function's entry.
func (m *machine) shapeOf(s *state) shape {
	sh := shape{via: stack.ViaAnalysis}
	if !m.preferSP && m.chainBuilt(s) {
		sh.via = stack.ViaFramePointer
	}
	sh.cfa, sh.cfaPlus = m.findCFA(s, sh.via == stack.ViaFramePointer)
	sh.ret = m.find(s, value{base: returnAddress})
	if sh.cfa.how == nowhere || sh.ret.how == nowhere {
		return shape{}
	}
	for i, reg := range m.preserved {
		sh.saved[i] = m.find(s, initial(reg))
		if sh.saved[i].how == inRegister && s.regs[reg] == initial(reg) {
			sh.saved[i].reg = reg
		}
	}
	return sh
}

// chainBuilt reports whether the frame pointer points to this frame's record of the caller's.
func (m *machine) chainBuilt(s *state) bool {
	fp := s.regs[m.fp]
	if fp.base != initial(m.sp).base {
		return false
	}
	savedFP, _ := s.at(fp.plus(m.SavedFP))
	savedPC, _ := s.at(fp.plus(m.SavedFP + m.word))
	return savedFP == initial(m.fp) && savedPC == value{base: returnAddress}
}

// findCFA prefers what stays true longest and is cheapest for the walker.
func (m *machine) findCFA(s *state, chainBuilt bool) (Place, int32) {
	cfa := m.cfa()
	from := func(reg unwind.Reg) Place { return Place{inRegister, reg, cfa.off - s.regs[reg].off} }
	switch {
	case !chainBuilt && (!m.preferFP || s.regs[m.fp].base != cfa.base) && s.regs[m.sp].base == cfa.base:
		return from(m.sp), 0
	case s.regs[m.fp].base == cfa.base:
		return from(m.fp), 0
	}
	// Code that copies the saved stack pointer is about to reuse the place where it was.
	for _, sl := range slices.Backward(s.slots[:s.used]) {
		if m.generated && sl.holds != cfa { // a Frame has no room for an offset
			continue
		}
		if at := m.address(s, sl.addr); sl.holds.base == cfa.base && at.how != nowhere && !m.abandoned(s, sl.addr) {
			return at, cfa.off - sl.holds.off
		}
	}
	for _, regs := range []unwind.RegSet{m.Preserved, ^m.Preserved} {
		for reg := range unwind.Reg(unwind.NumRegs) {
			if regs.Has(reg) && s.regs[reg].base == cfa.base {
				return from(reg), 0
			}
		}
	}
	return Place{}, 0
}

// abandoned reports whether addr is so far below the stack pointer that a signal may overwrite it.
func (m *machine) abandoned(s *state, addr value) bool {
	return addr.base == s.regs[m.sp].base && addr.off < s.regs[m.sp].off-redZone
}

// find prefers the stack to a register, which may be overwritten on a path that was not followed.
func (m *machine) find(s *state, v value) Place {
	for _, sl := range s.slots[:s.used] {
		if sl.holds != v {
			continue
		}
		if at := m.address(s, sl.addr); at.how != nowhere {
			return at
		}
	}
	if reg, ok := s.registerWith(v); ok {
		return Place{how: inRegister, reg: reg}
	}
	return Place{}
}

func (m *machine) address(s *state, addr value) Place {
	if cfa := m.cfa(); addr.base == cfa.base {
		return Place{how: atCFA, off: addr.off - cfa.off}
	}
	for _, reg := range [...]unwind.Reg{m.fp, m.sp} {
		if s.regs[reg].base == addr.base {
			return Place{atRegister, reg, addr.off - s.regs[reg].off}
		}
	}
	return Place{}
}

func (p Place) recipe() unwind.Recipe {
	switch p.how {
	case atCFA:
		return unwind.FromCFA(int64(p.off)).Load()
	case atRegister:
		return unwind.FromRegister(p.reg, int64(p.off)).Load()
	default:
		return unwind.FromRegister(p.reg, int64(p.off))
	}
}

func (m *machine) rule(sh *shape) *unwind.Rule {
	rule := &unwind.Rule{Via: sh.via, CFA: sh.cfa.recipe(), Return: sh.ret.recipe()}
	if sh.cfaPlus != 0 {
		rule.CFA = unwind.FromExpression(savedStackPointer{sh.cfa, sh.cfaPlus})
	}
	for i, reg := range m.preserved {
		switch at := sh.saved[i]; {
		case at == Place{}:
			rule.Lost |= 1 << reg
		case at == Place{how: inRegister, reg: reg} && !m.Scratch.Has(reg):
		default:
			rule.Saved = append(rule.Saved, unwind.Saved{Reg: reg, Recipe: at.recipe()})
		}
	}
	return rule
}

// savedStackPointer is a word in memory plus a constant, which no plain recipe can say.
type savedStackPointer struct {
	at   Place
	plus int32
}

func (e savedStackPointer) Eval(frame *unwind.Cursor, _ uint64) (uint64, bool) {
	addr, ok := frame.Reg(e.at.reg)
	if !ok {
		return 0, false
	}
	word, ok := frame.Word(addr + uint64(e.at.off))
	return word + uint64(e.plus), ok
}
