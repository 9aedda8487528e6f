package chain

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Link is what the code says of one address of a chain.
type Link struct {
	stack.Location
	Shape
	// IsFrame says that it lies in code and, if it is a return address, follows a call.
	IsFrame bool
	IsRoot  bool
}

// A Shape says where a frame keeps its caller, as far as that decides what a chain has after it.
type Shape struct {
	// Linked says that the chain goes from here to this frame's own caller. Otherwise its maker may have
	// taken another frame for this one.
	Linked bool
	// InRegister says that the link register holds the return address.
	InRegister bool
	// Compact says that the frame record has only the frame pointer, as in GCC's RISC-V leaves.
	Compact bool
}

const maxCached = 1 << 18

type site struct {
	code *unwind.Code
	pc   stack.PC
}

type knownSite struct {
	rule  *unwind.Rule
	shape Shape
}

// Link judges one address, which may still have bits that are no part of it.
func (c *Checker) Link(space unwind.Space, time uint64, pc stack.PC) Link {
	addr := pc.Addr() &^ c.cpu.NonAddressBits
	link := Link{Location: stack.Location{PC: stack.ExactPC(addr)}}
	if pc.IsReturn() {
		link.PC = stack.ReturnAddress(addr)
	}
	code, ok := space.Lookup(link.PC.Lookup(), time)
	if !ok {
		return link
	}
	link.Module = code.Code.Module()
	link.Bias = code.Bias
	known := c.know(site{code.Code, link.ModulePC()})
	link.Kind = known.rule.Kind
	link.Shape = known.shape
	link.IsFrame = !known.rule.NoCall
	link.IsRoot = known.rule.End == stack.EndComplete
	if link.IsFrame && known.rule.Identify != nil {
		link.Location = c.identify(space, time, link.PC)
	} else if known.rule.Planted {
		link.PC = stack.ExactPC(addr)
	}
	return link
}

func (c *Checker) know(s site) knownSite {
	known, ok := c.sites[s]
	if !ok {
		known.rule = s.code.Rule(s.pc)
		known.shape = c.ShapeOf(known.rule, s.pc)
		if len(c.sites) == maxCached {
			clear(c.sites)
		}
		c.sites[s] = known
	}
	return known
}

// identify has the walker say what the code is running, as far as the pc alone tells.
func (c *Checker) identify(space unwind.Space, time uint64, pc stack.PC) stack.Location {
	c.alone.Time = time
	c.alone.Regs.PC = pc
	c.walker.Walk(space, &c.alone, &c.scratch)
	return c.scratch.Locations[0]
}

// hasOwnFramePointer reports whether the frame pointer is sure to be this frame's, and so leads to its caller.
func hasOwnFramePointer(cpu *unwind.CPU, rule *unwind.Rule, pc stack.PC) bool {
	record := 2 * int64(cpu.WordSize)
	switch {
	case rule.Via == stack.ViaGuess || rule.End != 0 || rule.Stepper != nil || rule.Interrupted:
		return false
	case rule.LinksFrames: // a frame of just the record's size may be only half built
		return rule.CFA != cpu.AtEntry.CFA && (pc.IsReturn() || rule.CFA != unwind.FromRegister(cpu.SP, record))
	case rule.CFA == unwind.FromRegister(cpu.FP, record) || rule.CFA == unwind.FromRegister(cpu.FP, 0):
		return true
	}
	// Where calls leave the return address in a register, rules go by the stack pointer even in a
	// function that has stored a frame record.
	return pc.IsReturn() && cpu.AtEntry.CFA == unwind.FromRegister(cpu.SP, 0) &&
		slices.ContainsFunc(rule.Saved, func(saved unwind.Saved) bool { return saved.Reg == cpu.FP })
}
