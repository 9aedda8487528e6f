package flow

import (
	"math/bits"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A value is a base plus an offset. The zero value is unknown.
type value struct {
	base base
	off  int32
}

// A base is a number that is not known, but is the same wherever it appears in one state.
type base int32

const (
	unknown base = iota
	zero
	returnAddress
	staleLink   // what a call leaves in the link register
	subject     // see Frame.Subject
	localReturn // see Frame.Local
	// inner and innermost stand for the stack pointer after it was aligned, lowered by a variable
	// amount or loaded. There are two because the frame pointer may hold on to one.
	inner
	innermost
	firstInitial                                  // plus a register: its value where the analysis started
	firstLoaded  = firstInitial + base(arch.Temp) // plus an index: a word that was in memory by then
)

func initial(reg unwind.Reg) value { return value{base: firstInitial + base(reg)} }

func (v value) known() bool { return v.base != unknown }

func (v value) plus(n int32) value {
	sum := int64(v.off) + int64(n)
	if !v.known() || sum != int64(int32(sum)) {
		return value{}
	}
	return value{v.base, int32(sum)}
}

// A slot is a word of memory whose contents are known.
type slot struct{ addr, holds value }

const (
	maxSlots = 24
	redZone  = 128 // the most that any convention leaves alone below the stack pointer
)

// A state is what is known before one instruction.
type state struct {
	regs  [arch.Unknown + 1]value
	slots [maxSlots]slot
	used  int

	// comparedTo is what the last instruction compared the stack pointer with, if it did.
	comparedTo value
	// suspect is the latest call, or branch out of the function, on the way here. If what follows
	// makes no sense, the call never returns or the branch is never taken.
	suspect   uint64
	afterCall bool // nothing but padding has run since
	// prologue is the instruction that began the frame, or 0. Where code has no symbols, it tells
	// a function from those that it jumps to.
	prologue uint64
	changed  bool // since the frame's shape was last derived
}

// A machine runs instructions on states.
type machine struct {
	arch.Convention
	sp, fp             unwind.Reg
	word               int32
	pushed             int32        // by a call
	preserved          []unwind.Reg // the registers that rules restore
	preferSP, preferFP bool
	// generated says that the code is a runtime's: it has no red zone, and copies its return address about.
	generated bool
	// loads, if not nil, collects the addresses of words read from memory that the code did not
	// write first. Without it such words are unknown.
	loads *[]value
}

func newMachine(layout *unwind.CPU, convention arch.Convention) machine {
	m := machine{Convention: convention, sp: layout.SP, fp: layout.FP, word: int32(layout.WordSize)}
	if convention.CallPushes {
		m.pushed = m.word
	}
	m.restore(layout.CalleeSaved | convention.Preserved)
	return m
}

// restore adds registers to those that rules restore.
func (m *machine) restore(regs unwind.RegSet) {
	m.preserved = slices.Clone(m.preserved)
	for reg := range unwind.Reg(unwind.NumRegs) {
		if regs.Has(reg) && reg != m.sp && len(m.preserved) < maxPreserved {
			m.preserved = append(m.preserved, reg)
		}
	}
}

// atEntry returns the state before the first instruction of a function.
func (m *machine) atEntry() *state {
	s := &state{changed: true}
	for _, reg := range m.preserved {
		s.regs[reg] = initial(reg)
	}
	s.regs[m.sp] = initial(m.sp)
	if m.CallPushes {
		s.slots[0], s.used = slot{initial(m.sp), value{base: returnAddress}}, 1
	} else {
		s.regs[m.Link] = value{base: returnAddress}
	}
	return s
}

// cfa is the caller's stack pointer, in an analysis that started at a function's entry.
func (m *machine) cfa() value { return initial(m.sp).plus(m.pushed) }

// depth returns how far the stack pointer is below where it was at entry, if that is known.
func (m *machine) depth(s *state) (int32, bool) {
	return -s.regs[m.sp].off, s.regs[m.sp].base == initial(m.sp).base
}

// frameless reports whether the stack pointer is where it was at entry.
func (m *machine) frameless(s *state) bool { return s.regs[m.sp] == initial(m.sp) }

// misaligned reports whether a call here would break the convention.
func (m *machine) misaligned(s *state) bool {
	depth, ok := m.depth(s)
	return ok && m.CallAlignment != 0 && (depth+m.pushed)%m.CallAlignment != 0
}

// execute applies an instruction's effects. It returns false if the instruction saves a link
// register that a call has overwritten, as happens on running from one function into the next.
func (m *machine) execute(s *state, inst *arch.Inst) bool {
	sensible, before := true, s.regs[m.sp]
	if inst.Flow != arch.BranchIfEqual && inst.Flow != arch.BranchIfUnequal {
		s.comparedTo = value{}
	}
	s.afterCall = s.afterCall && inst.Padding
	for _, e := range inst.Effects() {
		src := s.regs[e.Src]
		switch e.Op {
		case arch.Move:
			s.set(e.Dst, src.plus(e.Imm))
		case arch.Constant:
			s.set(e.Dst, value{zero, e.Imm})
		case arch.Add:
			s.set(e.Dst, sum(src, s.regs[e.Operand]))
		case arch.Subtract:
			s.set(e.Dst, difference(src, s.regs[e.Operand]))
		case arch.ShiftLeft:
			s.set(e.Dst, ifConstant(src, src.off<<e.Imm))
		case arch.SetHigh:
			s.set(e.Dst, ifConstant(src, src.off&0xffff|e.Imm<<16))
		case arch.Load:
			s.set(e.Dst, m.load(s, src.plus(e.Imm)))
		case arch.Store:
			sensible = sensible && src.base != staleLink
			m.store(s, s.regs[e.Dst].plus(e.Imm), src)
		case arch.Compare:
			if e.Dst == m.sp {
				s.comparedTo = src
			} else if e.Src == m.sp {
				s.comparedTo = s.regs[e.Dst]
			}
		}
	}
	s.forget(inst.Clobbers)
	if after := s.regs[m.sp]; after != before {
		m.nameStackPointer(s)
		m.dropSlotsBelowSP(s, !m.generated)
	}
	return sensible
}

func ifConstant(operand value, result int32) value {
	if operand.base != zero {
		return value{}
	}
	return value{zero, result}
}

func sum(a, b value) value {
	switch {
	case b.base == zero:
		return a.plus(b.off)
	case a.base == zero:
		return b.plus(a.off)
	}
	return value{}
}

func difference(a, b value) value {
	if b.base == zero && b.off != -b.off {
		return a.plus(-b.off)
	}
	return value{}
}

func (s *state) set(reg unwind.Reg, v value) {
	if reg < arch.Unknown && s.regs[reg] != v {
		s.changed = s.changed || s.regs[reg].base > zero || v.base > zero
		s.regs[reg] = v
	}
}

func (s *state) forget(regs unwind.RegSet) {
	for ; regs != 0; regs &= regs - 1 {
		s.set(unwind.Reg(bits.TrailingZeros32(uint32(regs))), value{})
	}
}

// call applies what a callee may do that keeps the given registers.
func (m *machine) call(s *state, kept unwind.RegSet) {
	s.forget(^(kept | 1<<m.sp))
	if !m.CallPushes {
		s.set(m.Link, value{base: staleLink})
	}
	m.dropSlotsBelowSP(s, false)
}

// branch is for the way out of a loop that lowers the stack pointer page by page to a limit.
func (m *machine) branch(inst *arch.Inst, taken, untaken *state) {
	equal := taken
	if inst.Flow == arch.BranchIfUnequal {
		equal = untaken
	}
	if inst.Flow != arch.Branch && equal.comparedTo.base >= inner {
		equal.set(m.sp, equal.comparedTo)
	}
}

// restored reports whether the caller's registers are as it left them.
func (m *machine) restored(s *state) bool {
	for _, reg := range m.preserved {
		if m.Preserved.Has(reg) && s.regs[reg] != initial(reg) {
			return false
		}
	}
	return true
}

// nameStackPointer gives an unknown stack pointer a base, so that what is pushed next can be found.
func (m *machine) nameStackPointer(s *state) {
	if s.regs[m.sp].base >= inner {
		return
	}
	name := inner
	if s.regs[m.fp].base == inner {
		name = innermost
	}
	for i := range s.regs {
		if s.regs[i].base == name {
			s.regs[i] = value{}
		}
	}
	s.dropSlots(func(sl slot) bool { return sl.addr.base == name || sl.holds.base == name })
	s.set(m.sp, value{base: name})
}

// normalize measures from the stack pointer whatever shares its unnamed base, so that states that
// lowered it by different amounts still agree on what they stored above it.
func (m *machine) normalize(s *state) {
	sp := s.regs[m.sp]
	if sp.base > innermost || sp.off == 0 {
		return
	}
	// A frame pointer on the same base is the better thing to measure from.
	if saved, _ := s.at(s.regs[m.fp].plus(m.SavedFP)); saved == initial(m.fp) && s.regs[m.fp].base == sp.base {
		return
	}
	shift := func(v *value) {
		if v.base == sp.base {
			v.off -= sp.off
		}
	}
	for i := range s.regs {
		shift(&s.regs[i])
	}
	for i := range s.used {
		shift(&s.slots[i].addr)
		shift(&s.slots[i].holds)
	}
}

// dropSlotsBelowSP can spare the slots whose register has not been restored: the red zone keeps them.
func (m *machine) dropSlotsBelowSP(s *state, onlyRestored bool) {
	sp := s.regs[m.sp]
	s.dropSlots(func(sl slot) bool {
		if sl.addr.base != sp.base || sl.addr.off >= sp.off {
			return false
		}
		_, restored := s.registerWith(sl.holds)
		return restored && sl.holds.base != initial(m.sp).base || !onlyRestored
	})
}

func (s *state) dropSlots(drop func(slot) bool) {
	kept := 0
	for _, sl := range s.slots[:s.used] {
		if !drop(sl) {
			s.slots[kept] = sl
			kept++
		}
	}
	s.changed = s.changed || kept != s.used
	s.used = kept
}

func (s *state) registerWith(v value) (unwind.Reg, bool) {
	for reg := range unwind.Reg(unwind.NumRegs) {
		if s.regs[reg] == v {
			return reg, true
		}
	}
	return 0, false
}

func (s *state) at(addr value) (value, bool) {
	for _, sl := range s.slots[:s.used] {
		if sl.addr == addr {
			return sl.holds, true
		}
	}
	return value{}, false
}

func (m *machine) load(s *state, addr value) value {
	if v, ok := s.at(addr); ok || m.loads == nil || addr.base < firstInitial {
		return v
	}
	*m.loads = append(*m.loads, addr)
	return value{base: firstLoaded + base(len(*m.loads)-1)}
}

// store assumes that a write to an unknown address spares the frame's saved registers.
func (m *machine) store(s *state, addr, v value) {
	if addr.base < inner {
		return
	}
	s.dropSlots(func(sl slot) bool {
		return sl.addr.base == addr.base && sl.addr.off > addr.off-m.word && sl.addr.off < addr.off+m.word
	})
	if s.used < maxSlots && m.worthKeeping(s, addr, v) {
		s.slots[s.used], s.changed = slot{addr, v}, true
		s.used++
	}
}

// worthKeeping leaves out local variables, which code can change through pointers unseen.
func (m *machine) worthKeeping(s *state, addr, v value) bool {
	switch {
	case m.generated && m.loads == nil:
		return v.base >= firstInitial || v.base == returnAddress || v.base == subject || v.base == localReturn
	case m.generated:
		return addr.base == s.regs[m.sp].base
	}
	if v.base == initial(m.sp).base {
		return addr.base == s.regs[m.sp].base && addr.base != v.base
	}
	if m.loads != nil {
		// Even a write of something unknown hides what the word held at the start.
		saved := v.off == 0 && v.base >= firstInitial && v.base < firstLoaded
		return addr.base == s.regs[m.sp].base && (saved || s.used < maxSlots/4)
	}
	for _, sl := range s.slots[:s.used] {
		if sl.holds == v {
			return false
		}
	}
	return v.off == 0 && (v.base == returnAddress || v.base >= firstInitial)
}

// regain is for code that lowers the stack pointer in a loop, carrying a copy of the old one along,
// and then comes back up to where it first saved it. It gives s that first slot again.
func (m *machine) regain(s, earlier *state) {
	sp := s.regs[m.sp]
	if sp.base > innermost || sp != earlier.regs[m.sp] {
		return
	}
	for i, copied := range s.slots[:s.used] {
		if copied.holds.base != initial(m.sp).base || !m.abandoned(s, copied.addr) {
			continue
		}
		for _, first := range earlier.slots[:earlier.used] {
			if first.holds == copied.holds && first.addr.base == sp.base && first.addr.off >= sp.off {
				s.slots[i] = first
			}
		}
	}
}

// meet keeps in s only what other agrees with, and reports whether that lost anything.
func (s *state) meet(other *state) bool {
	s.changed = false
	lost := false
	for reg, v := range s.regs[:unwind.NumRegs] {
		if v.known() && v != other.regs[reg] {
			s.regs[reg], lost = value{}, true
		}
	}
	if s.comparedTo.known() && s.comparedTo != other.comparedTo {
		s.comparedTo, lost = value{}, true
	}
	s.dropSlots(func(sl slot) bool {
		v, _ := other.at(sl.addr)
		return v != sl.holds
	})
	return lost || s.changed
}
