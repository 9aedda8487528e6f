package verify

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/stack"
)

// Each goroutine has a shadow stack of its own, which is put aside when a thread leaves it and taken
// up by whichever thread jumps back in. Calls on a thread's system stack or signal stack stand on top
// of the goroutine's for as long as they are made on its behalf: until the thread lets the goroutine
// go, or at once with runtime.mcall, whose purpose that is.

// A GoTarget is a Target whose program may be in Go.
type GoTarget interface {
	// Goroutine returns the one that the thread of the last stop has in hand, on whichever stack it is.
	Goroutine() (g Goroutine, runsGo bool)
}

// A Goroutine is the runtime's record at an address, with its stack. The address is 0 if there is none.
type Goroutine struct{ Addr, Low, High uint64 }

func (g Goroutine) holds(sp uint64) bool { return g.Low <= sp && sp < g.High }

// parked is a goroutine as it was when a thread last left its stack.
type parked struct {
	Goroutine
	top *call
}

// noteGoroutine reports whether the program runs Go.
func (c *checker) noteGoroutine(t *thread) bool {
	target, ok := c.target.(GoTarget)
	if !ok {
		return false
	}
	now, runsGo := target.Goroutine()
	if before := t.goroutine.Addr; before != 0 && before != now.Addr {
		t.top = t.without(c.parked[before].top)
	}
	t.goroutine = now
	return runsGo
}

// without returns a thread's calls once it has let go of the goroutine that it left at a call.
func (t *thread) without(left *call) *call {
	for c := t.top; c.caller != nil; c = c.caller {
		if c.caller == left && c.callerHome.left {
			outermost := *c
			outermost.caller, outermost.callerHome = &call{sp: c.sp}, home{}
			return rebuilt(t.top, c, &outermost, func(*call) {})
		}
		if c.caller.older != nil { // the goroutine's frames may have been among the unseen ones
			return rebuilt(t.top, c.caller, &call{sp: c.caller.sp, older: t.unseen()}, func(*call) {})
		}
	}
	return t.top
}

// rebuilt copies the calls from top up to end, changes each, and puts them on base.
func rebuilt(top, end, base *call, change func(*call)) *call {
	var calls []call
	for c := top; c != end; c = c.caller {
		calls = append(calls, *c)
	}
	for i := range slices.Backward(calls) {
		change(&calls[i])
		calls[i].caller, base = base, &calls[i]
	}
	return base
}

// switchGoroutine notes a move off or onto a goroutine's stack. It reports whether the shadow is then up to date.
func (c *checker) switchGoroutine(t *thread, m move) (done bool) {
	g := t.goroutine
	switch {
	case g.holds(m.from.sp) && !g.holds(m.to.sp) && t.replacesStackPointer(m.inst):
		c.parked[g.Addr] = parked{g, t.top}
		if c.isIn(m.from.pc, "runtime.mcall") {
			t.start(m.to)
			return true
		}
	case m.inst.Flow == arch.Jump && m.inst.Indirect && g.holds(m.to.sp) && t.home.left && !g.holds(t.home.sp):
		c.enterGoroutine(t, m.to)
		return true
	}
	return false
}

func (c *checker) isIn(pc uint64, function string) bool {
	location, _ := (&observation{space: c.target.Space(), time: c.time}).locate(stack.ExactPC(pc))
	return slices.ContainsFunc(location.Symbols(), func(s stack.Symbol) bool { return s.Function == function })
}

// enterGoroutine follows the jump that starts a goroutine, resumes it, or recovers from its panic.
func (c *checker) enterGoroutine(t *thread, to position) {
	g, word := t.goroutine, uint64(c.layout.WordSize)
	before := c.parked[g.Addr]
	delete(c.parked, g.Addr)
	// A new stack holds a return address, under four spare words.
	if g.High-to.sp <= 5*word {
		ret, _ := c.readWord(to.sp)
		t.start(position{sp: to.sp + word})
		t.push(call{ret: ret, sp: to.sp + word, slot: to.sp})
		return
	}
	for left := before.movedTo(g); left != nil && left.caller != nil; left = left.caller {
		if left.sp == to.sp {
			t.resume(left)
			return
		}
	}
	t.join(to)
}

// movedTo returns the calls on the stack that the goroutine has now: the runtime copies a stack to resize it.
func (p parked) movedTo(now Goroutine) *call {
	if p.High == now.High {
		return p.top
	}
	return rebuilt(p.top, nil, nil, func(c *call) {
		for _, addr := range []*uint64{&c.sp, &c.slot, &c.callerHome.sp} {
			if p.holds(*addr) {
				*addr += now.High - p.High
			}
		}
	})
}
