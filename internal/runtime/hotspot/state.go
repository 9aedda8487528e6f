package hotspot

import (
	"math/bits"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A value is one of the few things that a walk needs, plus an offset. The zero value is unknown.
type value struct {
	base   base
	offset int32
}

type base int32

const (
	unknown base = iota
	callerSP
	callerFP
	callerPC
	currentMethod
	// localPC is the return address of a call that the interpreter makes to its own code.
	localPC
	// javaThread is the JVM's record of the thread. Values are followed through it, but a sample has no copy.
	javaThread
	// firstStack and those after it are addresses on the stack whose distance apart is not known.
	firstStack
)

func (v value) plus(n int32) value {
	if v.base == unknown {
		return v
	}
	return value{v.base, v.offset + n}
}

func (v value) onStack() bool { return v.base == callerSP || v.base >= firstStack }

func (v value) isFollowed() bool { return v.onStack() || v.base == javaThread }

type slot struct{ addr, holds value }

const numRegs = 16

// A state says what the registers and the stack hold before an instruction.
type state struct {
	regs  [numRegs]value
	slots [8]slot
}

// calledState is that of code that has just been called.
func calledState() state {
	var s state
	s.regs[amd64.RSP], s.regs[amd64.RBP] = value{callerSP, -wordSize}, value{base: callerFP}
	s.store(s.regs[amd64.RSP], value{base: callerPC})
	return s
}

// compiledState is that of a compiled frame that has been built. It uses rbp as any other register.
func compiledState(frameSize int32) state {
	s := calledState()
	if frameSize > wordSize {
		s.regs[amd64.RSP], s.regs[amd64.RBP] = value{callerSP, -frameSize}, value{}
		s.store(value{callerSP, -2 * wordSize}, value{base: callerFP})
	}
	return s
}

// methodEntryState is that of the interpreter on its way into a method.
func methodEntryState() state {
	var s state
	s.regs[amd64.RSP], s.regs[amd64.RBP] = value{base: firstStack}, value{base: callerFP}
	s.regs[amd64.R13], s.regs[amd64.RBX] = value{base: callerSP}, value{base: currentMethod}
	s.store(s.regs[amd64.RSP], value{base: callerPC})
	return s
}

// interpretedState is that of an interpreted frame that has been built.
func interpretedState() state {
	var s state
	fp := value{base: firstStack + 1}
	s.regs[amd64.RSP], s.regs[amd64.RBP] = value{base: firstStack}, fp
	s.store(fp.plus(wordSize), value{base: callerPC})
	s.store(fp, value{base: callerFP})
	s.store(fp.plus(senderSPSlot), value{base: callerSP})
	s.store(fp.plus(methodSlot), value{base: currentMethod})
	return s
}

func (s *state) load(addr value) value {
	if addr.isFollowed() {
		for i := range s.slots {
			if s.slots[i].addr == addr {
				return s.slots[i].holds
			}
		}
	}
	return value{}
}

// store forgets the value if every slot is taken. It reports whether the state has changed.
func (s *state) store(addr, v value) (changed bool) {
	if !addr.isFollowed() || s.load(addr) == v {
		return false
	}
	for i := range s.slots {
		if s.slots[i].addr == addr {
			s.slots[i] = slot{}
		}
	}
	for i := range s.slots {
		if v.base != unknown && s.slots[i] == (slot{}) {
			s.slots[i] = slot{addr, v}
			break
		}
	}
	return true
}

func (s *state) set(reg unwind.Reg, v value, fresh base) (changed bool) {
	if reg == amd64.RSP {
		if !v.onStack() {
			v = value{base: fresh}
		}
		for i := range s.slots {
			if addr := s.slots[i].addr; addr.base == v.base && addr.offset < v.offset {
				s.slots[i] = slot{}
			}
		}
	}
	changed, s.regs[reg] = s.regs[reg] != v, v
	return changed
}

// execute applies an instruction, and reports whether the state has changed. A stack pointer that
// cannot be followed gets the fresh base.
func (s *state) execute(inst *arch.Inst, fresh base) (changed bool) {
	var temp value
	get := func(reg unwind.Reg) value {
		switch {
		case reg < numRegs:
			return s.regs[reg]
		case reg == arch.Temp:
			return temp
		}
		return value{}
	}
	for _, e := range inst.Effects() {
		var result value
		switch e.Op {
		case arch.Compare:
			continue
		case arch.Store:
			changed = s.store(get(e.Dst).plus(e.Imm), get(e.Src)) || changed
			continue
		case arch.Move:
			result = get(e.Src).plus(e.Imm)
		case arch.Load:
			result = s.load(get(e.Src).plus(e.Imm))
		default:
		}
		if e.Dst < numRegs {
			changed = s.set(e.Dst, result, fresh) || changed
		} else {
			temp = result
		}
	}
	return s.clobber(inst.Clobbers, fresh) || changed
}

func (s *state) clobber(regs unwind.RegSet, fresh base) (changed bool) {
	for regs &= 1<<numRegs - 1; regs != 0; regs &= regs - 1 {
		changed = s.set(unwind.Reg(bits.TrailingZeros32(uint32(regs))), value{}, fresh) || changed
	}
	return changed
}

// join keeps what holds on another path as well. The stack pointers of the two may differ by name.
func (s *state) join(other *state) {
	for reg := range s.regs {
		if s.regs[reg] != other.regs[reg] && reg != int(amd64.RSP) && reg != int(amd64.RBP) {
			s.regs[reg] = value{}
		}
	}
}
