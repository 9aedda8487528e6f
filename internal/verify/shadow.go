package verify

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A call is one frame of a shadow stack: a call that was seen to happen and has not ended. Calls
// are never changed by later ones, so a pointer to one is a whole stack.
type call struct {
	caller *call // nil for the bottom of a stack, which is no call itself
	ret    uint64
	// sp is the caller's stack pointer. For a bottom it is the highest that has been seen.
	sp   uint64
	slot uint64 // where ret was stored, or 0
	// interrupted says that the caller did not call, and ret is where it will resume.
	interrupted bool
	// planted says that ret was pushed by itself, before a jump.
	planted bool
	// callerHome is the shadow's home at the time.
	callerHome home
	// older is set for a bottom that has callers of its own, which were not seen.
	older *claims
	// walked says that the walker has found ret at least once.
	walked bool
	// jumps has the end of each that noteJump has seen.
	jumps []uint64
}

// A home is where the stack pointer was before a frame moved it to another stack or out of the frame.
type home struct {
	left bool
	sp   uint64
	// followed says that the switch is a runtime's, whose tasks are known, so there is still one true stack.
	followed bool
}

// excuses reports whether a walk may differ from the calls that led to the switch.
func (h home) excuses() bool { return h.left && !h.followed }

// A shadow is the calls in progress in one thread. It knows only what instructions were seen to
// do: no unwind table and no analysis of code goes into it.
type shadow struct {
	*shadows
	top  *call
	home home
	// planted is the latest address of generated code that the top frame has pushed, with its slot.
	planted call
	// abandoned is the latest call that was left by a jump.
	abandoned *call
	// putBack is the latest such call that a runtime has restored.
	putBack *call
}

// shadows is what the threads of a program share.
type shadows struct {
	convention arch.Convention
	layout     *unwind.CPU
	word       func(addr uint64) (uint64, bool)
	// isGenerated reports whether an address holds code that is in no file.
	isGenerated func(addr uint64) bool
	// suspended are stacks that were left for another, by the stack pointer that resumes them.
	suspended map[uint64]*call
	// unseen returns the record for a new bottom, and returned is told where such a frame went.
	unseen   func() *claims
	returned func(c *claims, to uint64)
}

const (
	// A stack pointer that moves this far in one instruction is on another stack.
	maxFrame = 256 << 10
	// A non-local jump lands with the stack pointer of a call, give or take its arguments.
	maxArguments = 256
	maxSuspended = 1 << 16
)

// A position is the part of a thread's state that a shadow follows.
type position struct{ pc, sp uint64 }

// A move is one instruction that ran.
type move struct {
	inst     *arch.Inst
	from, to position
	fp       uint64 // afterwards
	// smallStacks says that the code keeps stacks so close together that distance tells nothing.
	smallStacks  bool
	followsTasks bool // the program's tasks are known
}

func (s *shadow) start(at position) { s.top, s.home = &call{sp: at.sp}, home{} }

func (s *shadow) join(at position) { s.top, s.home = &call{sp: at.sp, older: s.unseen()}, home{} }

func (s *shadow) push(c call) {
	c.caller, c.callerHome = s.top, s.home
	s.top, s.home = &c, home{}
}

// resume goes back to the caller of c.
func (s *shadow) resume(c *call) { s.top, s.home = c.caller, c.callerHome }

// interrupt records the entry to a handler, which returns through code of the system's choosing.
func (s *shadow) interrupt(stop *Stop, sp uint64) {
	s.push(call{ret: stop.InterruptedPC, sp: stop.InterruptedSP, slot: stop.SavedPCAt, interrupted: true})
	if s.convention.CallPushes {
		ret, _ := s.word(sp)
		s.push(call{ret: ret, sp: sp + uint64(s.layout.WordSize), slot: sp})
	} else {
		ret, _ := stop.Regs.Get(s.convention.Link)
		s.push(call{ret: ret &^ s.layout.NonAddressBits, sp: sp})
	}
}

// advance follows one instruction. It reports whether that was a jump out of the frame other than
// a plain return.
func (s *shadow) advance(m move) (nonLocal bool) {
	inst, next := m.inst, m.from.pc+uint64(m.inst.Len)
	if m.to == m.from {
		return false
	}
	s.noteJump(m)
	switch {
	case m.to == position{next, m.from.sp} && !s.convention.CallPushes && next != inst.Target && next != s.top.ret:
		// An earlier instruction can make any other conditional, and this one was passed over.
	case inst.Flow == arch.Call:
		s.call(next, m)
	case inst.Flow == arch.Return || inst.Flow == arch.Jump && inst.Indirect:
		return s.transfer(m)
	case m.to.pc != next && m.to.pc != m.from.pc && m.to.pc != inst.Target && s.top.interrupted:
		s.endInterrupt(m.to)
	case m.to.sp != m.from.sp:
		s.moveStackPointer(m)
		s.notePush(m)
	}
	return false
}

// notePush looks for the first half of the way that an interpreter calls: it pushes where to go on,
// and then jumps.
func (s *shadow) notePush(m move) {
	if !s.convention.CallPushes || m.from.sp-m.to.sp != uint64(s.layout.WordSize) || !s.isGenerated(m.from.pc) {
		return
	}
	// Code with no frame of its own may only be moving its return address.
	hasFrame := m.to.sp < m.fp && m.fp < s.top.sp
	pushed, _ := s.word(m.to.sp)
	if c := s.abandoned; c != nil && c.caller == s.top && c.ret == pushed && c.slot == m.to.sp && !c.planted {
		s.push(*c) // a runtime puts back the call that threw, to look for its handler
		s.putBack = s.top
	} else if (pushed != s.top.ret || hasFrame) && s.isGenerated(pushed) {
		s.planted = call{caller: s.top, ret: pushed, sp: m.from.sp, slot: m.to.sp, planted: true}
	}
}

func (s *shadow) call(ret uint64, m move) {
	// Code that pops its return address and goes on has left those frames.
	for !s.home.left && s.top.caller != nil && !s.top.interrupted && s.convention.CallPushes && s.top.sp <= m.from.sp {
		s.resume(s.top)
	}
	c := call{ret: ret, sp: m.from.sp}
	if s.convention.CallPushes {
		c.slot = m.to.sp
	}
	s.push(c)
}

func (s *shadow) moveStackPointer(m move) {
	sp, top := m.to.sp, s.top
	switch {
	case s.home.left:
		if s.home.sp-min(s.home.sp, maxArguments) <= sp && sp <= max(top.sp, s.home.sp) {
			s.home = home{}
		}
	case s.replacesStackPointer(m.inst) && (sp > top.sp || distance(sp, m.from.sp) > maxFrame || m.smallStacks):
		s.home = home{left: true, sp: m.from.sp, followed: m.smallStacks && m.followsTasks}
		s.suspend()
	case top.caller == nil:
		top.sp = max(top.sp, sp)
	}
}

// replacesStackPointer reports whether the new value is anything but an offset in the frame.
func (s *shadow) replacesStackPointer(inst *arch.Inst) bool {
	for _, e := range inst.Effects() {
		if e.Dst == s.layout.SP && (e.Op == arch.Load || e.Op == arch.Constant || e.Op == arch.Move && e.Src != s.layout.SP && e.Src != s.layout.FP) {
			return true
		}
	}
	return false
}

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// transfer follows a return or an indirect jump.
func (s *shadow) transfer(m move) (nonLocal bool) {
	top, to, away := s.top, m.to, s.home.left
	if p := s.planted; p.caller == top && p.slot == to.sp && m.inst.Flow == arch.Jump {
		s.planted = call{}
		if word, _ := s.word(p.slot); word == p.ret {
			// An unseen frame has either moved its own return address, or made a call that returns to
			// the same place. That is a call either way, if what was said of its callers starts afresh.
			if top.older != nil && top.older.name(word) {
				s.join(position{sp: top.sp})
			}
			s.push(p)
			return false
		}
	}
	if c := s.suspended[to.sp]; away && c != nil && c.ret == to.pc {
		delete(s.suspended, to.sp)
		s.resume(c)
		return true
	}
	if top.caller == nil && !away {
		if top.older != nil && (m.inst.Flow == arch.Return || top.older.name(to.pc)) {
			s.returned(top.older, to.pc)
			top.sp = to.sp
		}
		return false
	}
	if top.caller != nil && to.pc == top.ret && (!away || distance(to.sp, top.sp) <= maxArguments) {
		s.resume(top)
		return false
	}
	// Where the return address is in a register, a frame with nothing in it is still there.
	if !away && (to.sp < top.sp || to.sp == top.sp && !s.convention.CallPushes && m.inst.Flow != arch.Return) {
		return m.inst.Flow == arch.Return // to an address that no call has pushed
	}
	// A tail call may move the return address to make room for its arguments.
	if word, _ := s.word(to.sp); top.caller != nil && word == top.ret && s.convention.CallPushes && distance(to.sp, top.sp) <= maxArguments {
		top.slot, top.sp, s.home = to.sp, to.sp+uint64(s.layout.WordSize), home{}
		return false
	}
	var left *call
	for c := top; c.caller != nil; c = c.caller {
		if c.sp <= to.sp && to.sp-c.sp <= maxArguments {
			left = c
		}
	}
	s.abandoned = left
	if left != nil {
		s.resume(left)
	} else {
		s.join(to)
	}
	return true
}

func (s *shadow) suspend() {
	if len(s.suspended) >= maxSuspended {
		clear(s.suspended)
	}
	if s.top.caller != nil {
		s.suspended[s.top.sp] = s.top
	}
}

// endInterrupt follows the system's restoring of a context, which the handler may have changed.
func (s *shadow) endInterrupt(to position) {
	interrupted := s.top
	s.resume(interrupted)
	if to.sp == interrupted.sp {
		return
	}
	if word, _ := s.word(to.sp); word == interrupted.ret && to.sp+uint64(s.layout.WordSize) == interrupted.sp {
		s.push(call{ret: word, sp: interrupted.sp, slot: to.sp}) // the handler has made up a call
	} else {
		s.join(to)
	}
}
