// Package chain checks the addresses that someone else's walk has found, such as the kernel's or a
// device's. Such a walk goes on through whatever it meets, and cannot tell when it has skipped a caller.
package chain

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Checker keeps the part of a chain that can be real.
type Checker struct {
	// ShapeOf judges the frame at one of a module's own addresses. At first it is for chains of frame
	// pointers, and goes by the rule alone. Its answers are cached.
	ShapeOf func(*unwind.Rule, stack.PC) Shape

	cpu     *unwind.CPU
	sites   map[site]knownSite
	walker  *unwind.Walker
	alone   unwind.Snapshot // of one pc and nothing else
	scratch stack.Trace
}

// NewChecker returns a checker that shares a walker for its CPU.
func NewChecker(cpu *unwind.CPU, walker *unwind.Walker) *Checker {
	byRule := func(rule *unwind.Rule, pc stack.PC) Shape { return Shape{Linked: hasOwnFramePointer(cpu, rule, pc)} }
	return &Checker{ShapeOf: byRule, cpu: cpu, sites: map[site]knownSite{}, walker: walker}
}

// Check replaces trace with a chain of frame pointers, which starts with the pc. A cut one is known
// to have had more addresses.
func (c *Checker) Check(space unwind.Space, time uint64, addrs []uint64, cut bool, trace *stack.Trace) {
	walk := c.Start(space, time, trace)
	taken := 0
	if len(addrs) > 0 && addrs[0] != 0 {
		walk.Enter(walk.Link(stack.ExactPC(addrs[0])), stack.ViaRegisters)
		taken = 1 + walk.Follow(addrs[1:], walk.byFramePointer)
	}
	if cut && taken == len(addrs) && !walk.Top.IsRoot {
		trace.End = stack.EndDepthLimit
	}
}

// A Walk turns one chain into a trace. It serves a source that knows more of its chains than Check does.
type Walk struct {
	Top Link // the outermost frame so far

	checker *Checker
	space   unwind.Space
	time    uint64
	trace   *stack.Trace
}

// Start empties a trace, whose end is unknown until a root is entered.
func (c *Checker) Start(space unwind.Space, time uint64, trace *stack.Trace) Walk {
	*trace = stack.Trace{Locations: trace.Locations[:0], End: stack.EndUnknown}
	return Walk{checker: c, space: space, time: time, trace: trace}
}

// Link is [Checker.Link] in the walk's space.
func (w *Walk) Link(pc stack.PC) Link { return w.checker.Link(w.space, w.time, pc) }

// Enter adds the next frame.
func (w *Walk) Enter(link Link, via stack.Via) {
	link.Via = via
	w.Top = link
	w.trace.Locations = append(w.trace.Locations, link.Location)
	if link.IsRoot {
		w.trace.End = stack.EndComplete
	}
}

// Follow takes return addresses up to a root or one that is no frame, and returns how many. Step says
// how each was found, or refuses it. It may first enter a frame that the chain has skipped.
func (w *Walk) Follow(addrs []uint64, step func(next Link) (stack.Via, bool)) int {
	for i, addr := range addrs {
		if w.Top.IsRoot {
			return i
		}
		next := w.Link(stack.ReturnAddress(addr))
		if !next.IsFrame {
			return i
		}
		via, ok := step(next)
		if !ok {
			return i
		}
		w.Enter(next, via)
	}
	return len(addrs)
}

func (w *Walk) byFramePointer(Link) (stack.Via, bool) {
	if w.Top.Linked {
		return stack.ViaFramePointer, true
	}
	return stack.ViaGuess, true
}
