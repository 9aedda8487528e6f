package tracker

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxCachedLinks = 1 << 18

// A chainChecker judges the addresses that the kernel found by following frame pointers. The kernel
// goes on through whatever that register held, and cannot tell when it has skipped a caller.
type chainChecker struct {
	cpu     *unwind.CPU
	links   map[linkKey]link
	walker  *unwind.Walker
	alone   unwind.Snapshot // of one pc and nothing else
	scratch stack.Trace
}

type linkKey struct {
	code *unwind.Code
	pc   stack.PC
}

// A link is what the code at one pc says about its place in a chain.
type link struct {
	kind                  stack.Kind
	caller                stack.Via
	root, noCall, planted bool
	identifies            bool // its rule says what the code is running
}

// check fills an empty trace with the part of a sample's chain that can be real.
func (c *chainChecker) check(space unwind.Space, sample *capture.Sample, trace *stack.Trace) {
	trace.End = stack.EndUnknown
	via := stack.ViaRegisters
	for i, addr := range sample.Chain {
		pc := stack.ReturnAddress(addr &^ c.cpu.NonAddressBits)
		if i == 0 {
			pc = stack.ExactPC(addr)
		}
		location, l := stack.Location{PC: pc, Via: via}, link{caller: stack.ViaGuess}
		code, known := space.Lookup(pc.Lookup(), sample.Snapshot.Time)
		if known {
			location.Module, location.Bias = code.Code.Module(), code.Bias
			l = c.link(linkKey{code.Code, location.ModulePC()})
		}
		if addr == 0 || i > 0 && (!known || l.noCall) {
			return
		}
		if location.Kind = l.kind; l.identifies {
			c.alone.Time, c.alone.Regs.PC = sample.Snapshot.Time, pc
			c.walker.Walk(space, &c.alone, &c.scratch)
			location = c.scratch.Locations[0]
			location.Via = via
		} else if l.planted {
			location.PC = stack.ExactPC(pc.Addr())
		}
		trace.Locations, via = append(trace.Locations, location), l.caller
		if l.root {
			trace.End = stack.EndComplete
			return
		}
	}
	if sample.ChainCut {
		trace.End = stack.EndDepthLimit
	}
}

func (c *chainChecker) link(key linkKey) link {
	l, ok := c.links[key]
	if !ok {
		rule := key.code.Rule(key.pc)
		l = link{kind: rule.Kind, caller: stack.ViaGuess, root: rule.End == stack.EndComplete, noCall: rule.NoCall, planted: rule.Planted, identifies: rule.Identify != nil}
		if c.hasFrame(rule, key.pc) {
			l.caller = stack.ViaFramePointer
		}
		if c.links == nil || len(c.links) == maxCachedLinks {
			c.links = map[linkKey]link{}
		}
		c.links[key] = l
	}
	return l
}

// hasFrame reports whether the frame pointer is sure to be this frame's own, and so leads to its caller.
func (c *chainChecker) hasFrame(rule *unwind.Rule, pc stack.PC) bool {
	word := int64(c.cpu.WordSize)
	switch {
	case rule.Via == stack.ViaGuess || rule.End != 0 || rule.Stepper != nil || rule.Interrupted:
		return false
	case rule.Kind == stack.KindGo: // its rules go by the stack pointer, but every frame that is not empty is linked
		return rule.CFA != c.cpu.AtEntry.CFA && (pc.IsReturn() || rule.CFA != unwind.FromRegister(c.cpu.SP, 2*word))
	case rule.CFA == unwind.FromRegister(c.cpu.FP, 2*word) || rule.CFA == unwind.FromRegister(c.cpu.FP, 0):
		return true
	}
	// Where calls leave the return address in a register, rules go by the stack pointer even in a
	// function that has stored a frame record.
	return pc.IsReturn() && c.cpu.AtEntry.CFA == unwind.FromRegister(c.cpu.SP, 0) &&
		slices.ContainsFunc(rule.Saved, func(saved unwind.Saved) bool { return saved.Reg == c.cpu.FP })
}
