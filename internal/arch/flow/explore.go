package flow

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/stack"
)

// An explorer finds the state at each instruction of one stretch of code. It works in trials: each
// assumes a state at one address, follows every path from there, and is then kept or undone.
type explorer struct {
	*Analyzer
	extent Extent
	budget int

	steps   []step
	stepAt  map[uint64]int32
	settled int             // how many steps earlier trials have left
	data    map[uint64]bool // the bytes that those steps read as data

	trial
}

// A step is an instruction that was reached.
type step struct {
	addr     uint64
	frame    *frame
	block    *block // that was being followed
	prologue uint64
	length   uint8
	governs  uint8 // how many bytes from its own first
}

// A block is an address where paths meet.
type block struct {
	addr   uint64
	state  state
	queued bool
}

type trial struct {
	trusted   bool // the assumed state is known to be true
	fromEntry bool // it is that of a function's entry
	guess     bool // it is only the best there is
	cuts      []uint64
	blocks    map[uint64]*block
	queue     []*block
	// afterCalls wait until the queue is empty, so that real paths reach a block before false ones.
	afterCalls []*block
	findings
}

type findings struct {
	refuted bool
	blamed  uint64 // a suspect whose edge must be cut
	// confirmed says that a path returned properly or joined settled code in the same state.
	confirmed bool
	// calls says that a path reached its first call with a frame fit to call from.
	calls     bool
	literals  []Extent
	switches  []*state // at jumps that may go through a table
	callSites []*state // for each prologue, at the call with the fewest arguments on the stack
}

// try runs a trial. It leaves the steps in place, for keep or undo.
func (e *explorer) try(addr uint64, assumed *state, trusted bool) {
	e.trusted, e.fromEntry, e.cuts = trusted, e.frameless(assumed), e.cuts[:0]
	for {
		e.undo()
		clear(e.blocks)
		e.findings, e.queue, e.afterCalls = findings{}, e.queue[:0], e.afterCalls[:0]
		start := *assumed
		start.suspect, start.afterCall = 0, false
		e.arrive(addr, &start)
		for !e.refuted && e.blamed == 0 && len(e.queue)+len(e.afterCalls) > 0 {
			from := &e.queue
			if len(e.queue) == 0 {
				from = &e.afterCalls
			}
			b := (*from)[len(*from)-1]
			*from = (*from)[:len(*from)-1]
			e.follow(b)
		}
		if e.refuted || e.blamed == 0 {
			return
		}
		e.cuts = append(e.cuts, e.blamed)
	}
}

func (e *explorer) keep() {
	e.settled = len(e.steps)
	for _, literal := range e.literals {
		for addr := literal.Start; addr < literal.End; addr++ {
			e.data[addr] = true
		}
	}
}

func (e *explorer) undo() {
	for _, st := range e.steps[e.settled:] {
		delete(e.stepAt, st.addr)
	}
	e.steps = e.steps[:e.settled]
}

// contradict records that s cannot be true. The likeliest cause is the edge that it suspects.
func (e *explorer) contradict(s *state) {
	if s.suspect == 0 {
		e.refuted = true
		return
	}
	var inst arch.Inst
	e.decode(s.suspect, &inst)
	if e.trusted || e.confirmed || e.calls && e.fromEntry || inst.Flow != arch.Call || e.calleeOf(&inst).outcome != returns {
		e.blamed = s.suspect
	} else {
		e.refuted = true
	}
}

// doubt is contradict for what hand-written code may do on purpose.
func (e *explorer) doubt(s *state) {
	if s.suspect != 0 || !e.trusted {
		e.contradict(s)
	}
}

func (e *explorer) enqueue(b *block) {
	switch {
	case b.queued:
	case b.state.afterCall:
		e.afterCalls = append(e.afterCalls, b)
	default:
		e.queue = append(e.queue, b)
	}
	b.queued = true
}

// arrive brings a state to an address where paths may meet.
func (e *explorer) arrive(addr uint64, s *state) {
	e.normalize(s)
	if b := e.blocks[addr]; b != nil {
		e.merge(b, s)
		return
	}
	if i, ok := e.stepAt[addr]; ok {
		if int(i) < e.settled {
			e.join(e.steps[i].frame, s)
			return
		}
		// The path that ran through here has to come again, to be merged.
		e.enqueue(e.steps[i].block)
	}
	b := &block{addr: addr, state: *s}
	e.blocks[addr] = b
	e.enqueue(b)
}

func (e *explorer) merge(b *block, s *state) {
	e.regain(s, &b.state)
	if old := &b.state; old.regs[e.sp] != s.regs[e.sp] {
		merged := *old
		merged.meet(s)
		hasCFA := func(s *state) bool { at, _ := e.findCFA(s, false); return at.how != nowhere }
		justCalled := old.afterCall || s.afterCall
		if hasCFA(old) && hasCFA(s) && (!hasCFA(&merged) || justCalled && !merged.regs[e.fp].known()) {
			// A call that never returns leaves its arguments, or a whole frame, on the stack.
			if old.afterCall != s.afterCall && old.afterCall || old.afterCall == s.afterCall && old.regs[e.sp].off < s.regs[e.sp].off {
				e.doubt(old)
			} else {
				e.doubt(s)
			}
		}
	}
	if b.state.afterCall && !s.afterCall {
		b.state.suspect, b.state.afterCall = s.suspect, false
	}
	if b.state.meet(s) {
		e.enqueue(b)
	}
}

// join checks a state against the frame that an earlier trial settled.
func (e *explorer) join(settled *frame, s *state) {
	if settled.cfa.how != inRegister {
		if e.shapeOf(s).cfa == settled.cfa && settled.rule != nil {
			e.confirmed = true
		}
		return
	}
	if s.regs[settled.cfa.reg].plus(settled.cfa.off) != e.cfa() || e.savesElsewhere(settled, s) {
		if settled.via != stack.ViaGuess {
			e.contradict(s)
		}
	} else if settled.via != stack.ViaGuess && !s.afterCall {
		e.confirmed = true
	}
}

func (e *explorer) savesElsewhere(settled *frame, s *state) bool {
	for i, reg := range e.preserved {
		if at := e.find(s, initial(reg)); at.how == atCFA && settled.saved[i].how == atCFA && at != settled.saved[i] {
			return true
		}
	}
	return false
}

func (e *explorer) follow(b *block) {
	b.queued = false
	s, addr := b.state, b.addr
	e.nameStackPointer(&s)
	var inst arch.Inst
	var current *frame
	for !e.refuted && e.blamed == 0 {
		e.budget--
		if e.budget < 0 {
			e.refuted = true
			return
		}
		e.decode(addr, &inst)
		if inst.Flow == arch.Invalid && inst.Len > 1 && e.module.Data != nil || e.data[addr] {
			e.refuted = !e.trusted && s.suspect == 0
			return
		}
		if current == nil || s.changed {
			current = e.frameOf(&s, current)
		}
		e.record(step{addr, current, b, s.prologue, uint8(inst.Len), 0})
		if inst.Governs {
			e.steps[e.stepAt[addr]].governs = uint8(inst.Target - addr)
		}
		if inst.LiteralLen != 0 {
			e.literals = append(e.literals, Extent{Start: inst.Literal, End: inst.Literal + uint64(inst.LiteralLen)})
		}
		wasFrameless := e.frameless(&s)
		if !e.execute(&s, &inst) {
			e.doubt(&s)
		}
		if wasFrameless && !e.frameless(&s) && inst.Flow != arch.Return {
			s.prologue = addr
		}
		// Only code such as vfork takes its return address off the stack, and it is called.
		if depth, ok := e.depth(&s); ok && (depth < -e.pushed || depth < 0 && inst.Flow != arch.Return && !e.trusted && e.CallAlignment != 0) {
			e.contradict(&s)
		}
		next := addr + uint64(inst.Len)
		if !e.transfer(addr, &inst, &s) || next == e.extent.End {
			return
		}
		if _, seen := e.stepAt[next]; inst.Flow == arch.Call || e.blocks[next] != nil || seen && int(e.stepAt[next]) < e.settled {
			e.arrive(next, &s)
			return
		}
		addr = next
	}
}

func (e *explorer) frameOf(s *state, previous *frame) *frame {
	sh := e.shapeOf(s)
	s.changed = false
	if e.guess && sh != (shape{}) {
		sh.via = stack.ViaGuess
	}
	if previous != nil && previous.shape == sh {
		return previous
	}
	return e.intern(&sh)
}

func (e *explorer) record(st step) {
	if i, ok := e.stepAt[st.addr]; ok {
		e.steps[i] = st
		return
	}
	e.stepAt[st.addr] = int32(len(e.steps))
	e.steps = append(e.steps, st)
}

// transfer follows an instruction's flow, and reports whether it can go on to the next one.
func (e *explorer) transfer(addr uint64, inst *arch.Inst, s *state) bool {
	if targets, end := e.cases(addr, inst); len(targets) > 0 {
		if inst.Flow == arch.Call {
			s.set(e.Link, value{base: staleLink})
			e.steps[e.stepAt[addr]].frame = e.frameOf(s, nil)
		}
		e.literals = append(e.literals, Extent{Start: addr + uint64(inst.Len), End: end})
		for _, target := range targets {
			e.jump(target, new(*s))
		}
		return false
	}
	switch inst.Flow {
	case arch.Next:
		return true
	case arch.Call:
		if inst.Inline {
			return e.runInline(&e.machine, inst, s)
		}
		return e.passCall(addr, inst, s)
	case arch.Branch, arch.BranchIfEqual, arch.BranchIfUnequal:
		taken := *s
		e.branch(inst, &taken, s)
		// A branch to code marked unreachable leads to whatever the linker put there.
		if e.extent.contains(addr) && !e.extent.contains(inst.Target) {
			taken.suspect = addr
		}
		if !slices.Contains(e.cuts, addr) {
			e.jump(inst.Target, &taken)
		}
		return true
	case arch.Jump:
		if inst.Indirect {
			e.jumpIndirect(inst, s)
		} else {
			e.jump(inst.Target, s)
		}
	case arch.Return:
		e.leave(inst, s)
	case arch.Invalid:
		e.refuted = e.refuted || !e.trusted && s.suspect == 0
	case arch.Stop:
	}
	return false
}

func (e *explorer) jump(target uint64, s *state) {
	if e.frameless(s) {
		s.prologue = 0
	}
	if e.extent.contains(target) {
		e.arrive(target, s)
		return
	}
	// This is a tail call, or the way to a part of the function that the compiler moved away.
	switch toFunction := e.startsFunction(target); {
	case e.frameless(s) && (toFunction || e.trusted || e.confirmed):
		e.confirmed = e.confirmed || e.restored(s)
	case toFunction && e.takesFrameDown(target, *s):
		e.confirmed = true
	case toFunction:
		e.doubt(s)
	default:
		e.arrive(target, s)
	}
}

func (e *explorer) jumpIndirect(inst *arch.Inst, s *state) {
	_, depthKnown := e.depth(s)
	switch {
	case s.regs[inst.Through].base == returnAddress:
		e.leave(inst, s)
	case !e.trusted && !e.confirmed && s.prologue == 0 && e.frameless(s) && !e.restored(s):
		e.contradict(s) // it uses registers that it has not saved
	case e.frameless(s) && (inst.Target != 0 || s.prologue != 0):
		e.confirmed = e.confirmed || e.restored(s)
	case inst.Target != 0 && depthKnown:
		e.doubt(s)
	case len(e.switches) < maxAssumptions && !slices.ContainsFunc(e.switches, func(other *state) bool { return e.sameFrame(s, other) }):
		e.switches = append(e.switches, new(*s))
	}
}

func (e *explorer) sameFrame(a, b *state) bool {
	return (a.prologue == b.prologue || e.extent.bounded()) && a.regs[e.sp] == b.regs[e.sp] && e.shapeOf(a) == e.shapeOf(b)
}

func (e *explorer) leave(inst *arch.Inst, s *state) {
	_, depthKnown := e.depth(s)
	switch {
	case s.regs[inst.Through].base == returnAddress && s.regs[e.sp] == e.cfa():
		e.confirmed = e.confirmed || e.restored(s)
	case depthKnown || !e.trusted && !e.confirmed && !e.calls:
		e.doubt(s)
	}
}

func (e *explorer) noteCallSite(s *state) {
	for _, old := range e.callSites {
		if old.prologue == s.prologue {
			if s.regs[e.sp].base == old.regs[e.sp].base && s.regs[e.sp].off > old.regs[e.sp].off {
				*old = *s
			}
			return
		}
	}
	if len(e.callSites) < maxAssumptions {
		e.callSites = append(e.callSites, new(*s))
	}
}

func (e *explorer) passCall(addr uint64, inst *arch.Inst, s *state) bool {
	target, next := e.calleeOf(inst), addr+uint64(inst.Len)
	st, kept := &e.steps[e.stepAt[addr]], e.Preserved
	// Where jumps have a short reach, a call stands in for a long one.
	if e.switcher != nil && !inst.Indirect && e.extent.bounded() && e.extent.contains(inst.Target) && inst.Target != e.extent.Start && target.outcome != returns {
		s.set(e.Link, value{base: staleLink})
		e.arrive(inst.Target, s)
		return false
	}
	// Hand-written code may keep its stack pointer in any register that its own helpers spare.
	if cfa := st.frame.cfa; cfa.how == inRegister && cfa.reg != e.sp && !kept.Has(cfa.reg) && e.spares(inst, cfa.reg) {
		kept |= 1 << cfa.reg
	}
	// So may it keep its return address, as do the callers of code that a compiler has outlined.
	if reg, ok := s.registerWith(value{base: returnAddress}); ok && reg != e.Link && !kept.Has(reg) && st.frame.ret.how == inRegister && e.spares(inst, reg) {
		kept |= 1 << reg
	}
	// The rule of a call also serves while the callee runs, when fewer registers are known.
	e.call(s, kept)
	if s.changed {
		st.frame = e.frameOf(s, st.frame)
	}
	switch {
	case !e.CallPushes && e.find(s, value{base: returnAddress}).how == nowhere:
		// Only a call that never returns can do without the return address.
		e.refuted = e.refuted || !e.trusted && target.outcome == returns
	case !e.misaligned(s):
		_, depthKnown := e.depth(s)
		e.calls = e.calls || s.suspect == 0 && depthKnown && !e.frameless(s) && (e.CallAlignment != 0 || !e.CallPushes)
		s.suspect = addr
		e.noteCallSite(s)
	case target.outcome != returns && (s.suspect != 0 || !e.trusted):
		// Compilers skip the alignment only for a callee that they can see.
		e.contradict(s)
	}
	s.afterCall = s.suspect == addr
	s.set(e.sp, s.regs[e.sp].plus(target.pops))
	if target.outcome == neverReturns || slices.Contains(e.cuts, addr) {
		return false
	}
	inside := e.extent.contains(addr)
	if inside && e.extent.bounded() {
		return true
	}
	if known := e.extentAt(addr); !inside && (known.bounded() || next == known.End) {
		return next != known.End
	}
	next, startsFrame := e.afterPadding(next)
	if startsFrame && target.outcome != returns {
		return false
	}
	// What another function jumps to is its own, or else will be reached by that jump.
	return inside && !e.extent.indexed || !slices.ContainsFunc(e.indexAt(next).jumpsInto(next, next+1), func(j jump) bool { return !inside || !e.extent.contains(j.from) })
}
