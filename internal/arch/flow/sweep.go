package flow

import (
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Known is what a runtime knows of the frame at some point in its code.
type Known struct {
	state state
}

// Known returns the point at which all of the frames hold. Where they are none, nothing is known.
func (g *Generated) Known(frames ...Frame) *Known { return &Known{*g.stateOf(frames)} }

// Through returns a copy in which values are also followed through the memory that a register points to.
func (k *Known) Through(reg unwind.Reg) *Known {
	copied := *k
	copied.state.regs[reg] = initial(reg)
	return &copied
}

// A Routine is some generated code, with what its runtime knows of it.
type Routine struct {
	Code arch.Bytes
	// Entries are the addresses that are entered from outside. Those that are not in the code are ignored.
	Entries map[uint64]*Known
	// Otherwise gives the frame at an address that nothing before it leads to.
	Otherwise func(addr uint64) *Known
	// CallsItself says that a call within the code is one to a part of the same frame's work.
	CallsItself bool
	// Redirects says that whatever the code writes over the return address in its own record is where
	// its caller is, and that the caller's stack pointer is aligned.
	Redirects bool
}

// Frames gives the frame at each address of a routine.
type Frames struct {
	start   uint64
	offsets []uint32
	which   []uint16
	all     []Frame
}

// At returns [NoFrame] for an address before the routine.
func (t *Frames) At(addr uint64) Frame {
	i := sort.Search(len(t.offsets), func(i int) bool { return t.start+uint64(t.offsets[i]) > addr })
	if i == 0 {
		return NoFrame
	}
	return t.all[t.which[i-1]]
}

func (t *Frames) add(addr uint64, f Frame) {
	const maxFrames = 1 << 10
	if len(t.which) > 0 && t.all[t.which[len(t.which)-1]] == f {
		return
	}
	if len(t.all) >= maxFrames && !slices.Contains(t.all, f) {
		f = NoFrame
	}
	i := slices.Index(t.all, f)
	if i < 0 {
		i = len(t.all)
		t.all = append(t.all, f)
	}
	t.offsets = append(t.offsets, uint32(addr-t.start))
	t.which = append(t.which, uint16(i))
}

// A label is an address ahead whose state is known.
type label struct {
	addr  uint64
	state *state
}

type sweep struct {
	*machine
	Routine
	labels []label // with the nearest last
	now    state
	// shared equals now but for constants, or is nil. Most branches of a routine are taken in one state.
	shared *state
}

// Sweep follows a routine from its first byte to its last, and carries the state along forward
// branches. Once is enough because the runtime knows the frame in any code that they do not reach,
// and it is what makes thousands of compiled functions affordable.
func (g *Generated) Sweep(routine Routine) *Frames {
	s := sweep{machine: &g.machine, Routine: routine}
	start, code := routine.Code.Start, routine.Code.Data
	for addr, known := range routine.Entries {
		if addr-start < uint64(len(code)) {
			s.addLabel(addr, &known.state)
		}
	}
	frames := &Frames{start: start}
	var inst arch.Inst
	var reached bool // from the instruction before
	var called bool  // that was a call, which need not return
	for addr := start; addr-start < uint64(len(code)); addr += uint64(inst.Len) {
		next, ok := s.takeLabel(addr)
		switch {
		case ok:
			s.arrive(next.state, reached && !called && next.addr == addr && routine.Entries[addr] == nil)
			addr = next.addr
		case !reached:
			s.arrive(&routine.Otherwise(addr).state, false)
		}
		if s.now.changed {
			frames.add(addr, g.frameOf(&s.now))
			s.now.changed = false
		}
		g.cpu.Decode(code[addr-start:], addr, &inst)
		s.step(addr, &inst)
		called = inst.Flow == arch.Call || called && inst.Padding
		reached = inst.Flow.FallsThrough()
	}
	return frames
}

// addLabel keeps the first state for an address, less what a later one contradicts.
func (s *sweep) addLabel(addr uint64, at *state) {
	i := sort.Search(len(s.labels), func(i int) bool { return s.labels[i].addr <= addr })
	if i == len(s.labels) || s.labels[i].addr != addr {
		s.labels = slices.Insert(s.labels, i, label{addr, at})
		return
	}
	s.labels[i].state = s.joined(s.labels[i].state, at)
}

// takeLabel may return a label before addr. That shows that data, or a patch, has been taken for code.
func (s *sweep) takeLabel(addr uint64) (next label, ok bool) {
	last := len(s.labels) - 1
	if last < 0 || s.labels[last].addr > addr {
		return label{}, false
	}
	next = s.labels[last]
	s.labels = s.labels[:last]
	return next, true
}

// joined returns first, less the registers that differ on another path. The stack and frame pointers
// of the two may differ by name, or by the arguments that a loop has pushed.
func (s *sweep) joined(first, other *state) *state {
	if first == other {
		return first
	}
	result := first
	for reg := range unwind.Reg(unwind.NumRegs) {
		if v := first.regs[reg]; v.known() && v != other.regs[reg] && reg != s.sp && reg != s.fp {
			if result == first {
				result = new(*first)
			}
			result.regs[reg] = value{}
		}
	}
	return result
}

func (s *sweep) arrive(at *state, fallsThrough bool) {
	if at == s.shared {
		s.now.regs = at.regs
		return
	}
	if fallsThrough {
		at = s.joined(at, &s.now)
	}
	s.now, s.shared = *at, at
	s.now.changed = true
}

// snapshot returns the present state for a label.
func (s *sweep) snapshot() *state {
	if s.shared == nil {
		s.shared = new(s.now)
		for reg, v := range s.shared.regs {
			if v.base == zero {
				s.shared.regs[reg] = value{}
			}
		}
	}
	return s.shared
}

func (s *sweep) step(addr uint64, inst *arch.Inst) {
	now := &s.now
	if sp := now.regs[s.sp]; s.Redirects && inst.Aligns != 0 && sp.base == s.cfa().base && (sp.off-s.pushed)%inst.Aligns == 0 {
		return
	}
	s.execute(now, inst)
	if s.Redirects {
		s.noteRedirection(inst)
	}
	if now.changed {
		s.shared = nil
	}
	switch within := !inst.Indirect && addr < inst.Target && inst.Target-s.Code.Start < uint64(len(s.Code.Data)); {
	case within && inst.Flow != arch.Call:
		s.addLabel(inst.Target, s.snapshot())
	case within && s.CallsItself:
		s.addLabel(inst.Target, s.afterLocalCall())
	}
	if inst.Flow == arch.Call {
		s.call(now, s.Preserved)
	}
	if now.changed {
		s.shared = nil
	}
}

func (s *sweep) noteRedirection(inst *arch.Inst) {
	slot := s.cfa().plus(-s.word)
	for _, e := range inst.Effects() {
		if e.Op == arch.Store && e.Dst == s.fp && s.now.regs[s.fp].plus(e.Imm) == slot {
			s.store(&s.now, slot, value{base: returnAddress})
		}
	}
}

func (s *sweep) afterLocalCall() *state {
	callee := new(*s.snapshot())
	if s.CallPushes {
		callee.regs[s.sp] = callee.regs[s.sp].plus(-s.pushed)
		s.store(callee, callee.regs[s.sp], value{base: localReturn})
	} else {
		callee.regs[s.Link] = value{base: localReturn}
	}
	return callee
}
