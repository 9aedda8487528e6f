// Package unwind turns a [Snapshot] of a thread into a trace of its physical frames.
//
// The [Walker] knows no file format, CPU or runtime. It asks the code at each pc for a [Rule] and
// applies it. A step counts only if it moves up the stack to a return address that lies in known
// code and follows a call; the stack is never scanned for things that look like addresses.
package unwind

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/stack"
)

const (
	// MaxFrames is the most frames that a walk gives.
	MaxFrames = 1 << 20
	// Only a step that does not move up the stack can start a loop, so those are counted.
	maxStackSwitches = 4096
	// Linux maps nothing below this, so a pc there can only come from a call through a null pointer.
	lowestCodeAddress = 4096
)

// A Walker walks stacks of one CPU and caches their rules. Once those are cached it allocates
// nothing. It is not safe for concurrent use.
//
// Between two steps, all of this holds:
//
//   - The trace's last location is the frame that the cursor stands on. Its pc is exact if the frame
//     is the innermost or was interrupted, and a return address otherwise.
//   - entry is that frame's rule. It is a copy, since a lookup may evict the cache's own.
//   - A register that the cursor knows has the value that it has in that frame. Any other is unknown,
//     never stale. Fast steps keep only the stack and frame pointers, and note the others as dropped: if
//     a later rule asks for one, the walk is done again without them.
//   - The stack pointer has risen at every step but for a counted few: those out of a frame that has
//     not been built, and those that a rule declares to switch stacks. So every walk ends.
//   - Every return address so far lies in code that the space had at the snapshot's time, and either
//     follows a call or was planted by a runtime.
//   - Memory has come from the snapshot alone.
//
// A step that would break one of these is not taken, and the trace ends with the reason.
type Walker struct {
	// OmitsHosted leaves out the frames that a [Host] would add, for a check against the calls that the CPU made.
	OmitsHosted bool

	cpu   *CPU
	cache *ruleCache

	space Space
	// code is that of the last pc looked up, and earlierCode what it was before it last changed.
	code, earlierCode codemap.Range[*Code]
	entry             cachedRule // of the cursor's frame
	cursor            Cursor
	caller            Registers
	switches          int
	identified        int // the depth of the latest frame that its rule has been asked to identify

	// exact are the registers of the latest frame that made no call, and exactDepth counts it.
	exact       *Registers
	exactDepth  int
	interrupted Registers

	sites        []hostedFrame
	native       []stack.Location // the trace, while hosted frames are put into it
	interpreters []*stack.Module  // those with a replaced frame
}

// NewWalker returns a walker for threads of the given CPU.
func NewWalker(cpu *CPU) *Walker {
	return &Walker{cpu: cpu, cache: new(ruleCache)}
}

// Walk replaces trace with the frames of the snapshot, reusing its memory.
func (w *Walker) Walk(space Space, snapshot *Snapshot, trace *stack.Trace) {
	w.space = space
	observer, isObserved := space.(Observer)
	if isObserved {
		observer.Observe(snapshot)
	}
	w.walk(snapshot, trace, true)
	if w.cursor.needsDropped {
		w.walk(snapshot, trace, false)
	}
	if isObserved {
		observer.Observe(nil)
	}
	// The snapshot's memory belongs to its source.
	w.space, w.exact, w.cursor.snapshot, w.cursor.copies = nil, nil, nil, copies{}
}

// LastStackPointer returns that of the frame at which the latest walk has ended.
func (w *Walker) LastStackPointer() uint64 { return w.cursor.regs.values[w.cpu.SP] }

func (w *Walker) walk(snapshot *Snapshot, trace *stack.Trace, fast bool) {
	c := &w.cursor
	*c = Cursor{cpu: w.cpu, snapshot: snapshot, regs: snapshot.Regs, copies: copies{regions: snapshot.Regions}, locals: c.locals}
	w.code, w.earlierCode, w.switches = codemap.Range[*Code]{}, codemap.Range[*Code]{}, 0
	w.exact, w.exactDepth = &snapshot.Regs, 1
	w.identified = 0
	trace.Locations = trace.Locations[:0]
	w.enter(trace, w.resolve(c.regs.PC), stack.ViaRegisters)
	for trace.End = 0; trace.End == 0; {
		if fast {
			w.runFast(trace)
		}
		trace.End = w.step(trace)
	}
	if len(w.sites) > 0 {
		w.insertHosted(trace)
		clear(w.sites) // a host holds all that is known of its process
		w.sites = w.sites[:0]
	}
	for _, slot := range c.locals {
		slot.free()
	}
}

// resolve returns the rule at pc and leaves its code in w.code, or returns nil if there is no code.
func (w *Walker) resolve(pc stack.PC) *cachedRule {
	if !w.code.Contains(pc.Lookup()) && !w.findCode(pc.Lookup()) {
		return nil
	}
	key, addr := keyOf(w.code.Code, pc.IsReturn()), pc.Addr()-w.code.Bias
	if entry := w.cache.find(key, addr); entry != nil {
		return entry
	}
	return w.cache.add(w.cpu, w.code.Code, addr, pc.IsReturn())
}

func (w *Walker) findCode(addr uint64) bool {
	// A stack that leaves a program for a library mostly comes back to it.
	w.code, w.earlierCode = w.earlierCode, w.code
	if w.code.Contains(addr) {
		return true
	}
	code, ok := w.space.Lookup(addr, w.cursor.snapshot.Time)
	if !ok {
		code = w.cpu.Builtin
	}
	w.code = code
	return ok || code.Contains(addr)
}

// enter records the cursor's frame, whose rule has just been resolved.
func (w *Walker) enter(trace *stack.Trace, entry *cachedRule, via stack.Via) {
	location := stack.Location{PC: w.cursor.regs.PC, Via: via}
	if entry == nil {
		// Code that we were not told of looks the same as a wild call, and may have built a frame.
		w.entry = cachedRule{rule: &w.cpu.AtEntry, via: stack.ViaGuess}
		if location.PC.Addr() < lowestCodeAddress {
			w.entry.via = stack.ViaAnalysis
		}
	} else {
		w.entry = *entry
		location.Module, location.Bias, location.Kind = w.code.Code.module, w.code.Bias, entry.kind
		if entry.planted {
			location.PC = stack.ExactPC(location.PC.Addr())
		}
	}
	w.cursor.bias = location.Bias
	trace.Locations = append(trace.Locations, location)
}

// runFast takes common steps, which need only the stack and frame pointers, for as long as they
// succeed within one region. It leaves anything else, failures included, to step.
func (w *Walker) runFast(trace *stack.Trace) {
	c, cpu := &w.cursor, w.cpu
	sp, spKnown := c.regs.Get(cpu.SP)
	if w.entry.form == formGeneral || !spKnown {
		return
	}
	if _, ok := c.Bytes(sp, 8); !ok {
		return
	}
	fp, fpKnown := c.regs.Get(cpu.FP)
	data, base, lastWord := c.copies.last.Data, c.copies.last.Addr, uint64(len(c.copies.last.Data)-8)
	locations, entry := trace.Locations, &w.entry
	belowBottom := c.snapshot.Bottom - 1 // with no bottom this is the highest address
	for entry.form != formGeneral && len(locations) < MaxFrames {
		if entry.identify != nil {
			last := &locations[len(locations)-1]
			if len(locations) > len(trace.Locations) {
				c.standOn(last, sp, fp, fpKnown)
			}
			entry.identify(c, last)
			w.identified = len(locations)
		}
		cfa := sp
		if entry.form == formFromFP {
			if !fpKnown {
				break
			}
			cfa = fp
		}
		cfa += uint64(entry.cfa)
		raSlot, fpSlot := cfa+uint64(entry.ra)-base, cfa+uint64(entry.fp)-base
		if cfa <= sp || cfa > belowBottom || raSlot > lastWord || entry.fpState == fpSaved && fpSlot > lastWord {
			break
		}
		pc := stack.ReturnAddress(binary.LittleEndian.Uint64(data[raSlot:]) &^ cpu.NonAddressBits)
		var next *cachedRule
		if w.code.Contains(pc.Lookup()) {
			next = w.cache.find(keyOf(w.code.Code, true), pc.Addr()-w.code.Bias)
		}
		if next == nil {
			// Resolving may evict the entry, so the frame's own copy is made first.
			w.entry, entry = *entry, &w.entry
			next = w.resolve(pc)
		}
		if next == nil || next.noCall || next.planted {
			break
		}
		switch entry.fpState {
		case fpSaved:
			fp, fpKnown = binary.LittleEndian.Uint64(data[fpSlot:]), true
		case fpLost:
			fpKnown = false
		case fpUnchanged:
		}
		// A location that is put together first and then copied stalls the CPU.
		locations = append(locations, stack.Location{})
		l := &locations[len(locations)-1]
		l.Module, l.PC, l.Bias, l.Kind, l.Via = w.code.Code.module, pc, w.code.Bias, next.kind, entry.via
		sp, entry = cfa, next
	}
	if len(locations) == len(trace.Locations) {
		return
	}
	trace.Locations, w.entry = locations, *entry
	c.standOn(&locations[len(locations)-1], sp, fp, fpKnown)
}

// step moves to the caller by the general path. It returns 0, or why the walk ends here.
func (w *Walker) step(trace *stack.Trace) stack.End {
	rule, via := w.entry.rule, w.entry.via
	location := &trace.Locations[len(trace.Locations)-1]
	pc := location.ModulePC()
	if rule.Identify != nil && w.identified != len(trace.Locations) {
		rule.Identify(&w.cursor, location)
	}
	if rule.End != 0 {
		return rule.End
	}
	if len(trace.Locations) == w.exactDepth+1 {
		w.borrow(&rule.CFA)
		w.borrow(&rule.Return)
	}
	next, end := w.tryRule(rule)
	if (end == stack.EndBadAddress || end == stack.EndNoRule) && rule.Fallback != nil && !w.cursor.needsDropped {
		if second := rule.Fallback(pc); second != nil {
			if second.End != 0 {
				return second.End
			}
			if entry, secondEnd := w.tryRule(second); secondEnd == 0 {
				next, end, via = entry, 0, second.Via
			}
		}
	}
	switch {
	case end != 0 && via == stack.ViaGuess:
		// A guess that fails says nothing about the stack, only that there was nothing better.
		return stack.EndNoRule
	case end != 0:
		return end
	case len(trace.Locations) >= MaxFrames:
		return stack.EndDepthLimit
	}
	if rule.Host != nil && !w.OmitsHosted {
		w.noteSite(rule.Host, len(trace.Locations)-1)
	}
	w.cursor.regs = w.caller
	w.enter(trace, next, via)
	if !w.caller.PC.IsReturn() {
		w.interrupted, w.exact, w.exactDepth = w.caller, &w.interrupted, len(trace.Locations)
		w.cursor.interrupted = w.cursor.interrupted || rule.SwitchesStack
	}
	return 0
}

// borrow takes the scratch register that a recipe starts from out of the frame before, which was
// stopped with all its registers. A rule that uses one during a call vouches that the callee spares
// it, as hand-written helpers do. No call spares the link register.
func (w *Walker) borrow(r *Recipe) {
	if r.base != baseRegister || w.cursor.regs.known.Has(r.reg) || w.cpu.CalleeSaved.Has(r.reg) || r.reg == w.cpu.FP || *r == w.cpu.AtEntry.Return {
		return
	}
	if value, ok := w.exact.Get(r.reg); ok {
		w.cursor.regs.Set(r.reg, value)
	}
}

// tryRule leaves the caller that a rule finds in w.caller and, if it is a real one, returns its rule.
func (w *Walker) tryRule(rule *Rule) (*cachedRule, stack.End) {
	c, caller := &w.cursor, &w.caller
	var end stack.End
	if rule.Stepper != nil {
		caller.known = 0
		end = rule.Stepper.Step(c, caller)
	} else {
		end = c.Apply(rule, caller)
	}
	if end != 0 {
		return nil, end
	}
	sp, _ := c.regs.Get(w.cpu.SP)
	callerSP, _ := caller.Get(w.cpu.SP)
	switch bottom := c.snapshot.Bottom; {
	case bottom != 0 && callerSP == bottom:
		return nil, stack.EndComplete
	case sp < bottom && bottom < callerSP && !rule.SwitchesStack:
		return nil, stack.EndBadAddress
	case callerSP <= sp:
		// A frame can be empty only while its return address is in a register, or in room that its
		// caller has made, as libffi's does.
		returnIsElsewhere := !rule.Return.load || rule.Return.base == baseCFA && rule.Return.offset >= 0
		frameless := callerSP == sp && returnIsElsewhere && caller.PC != c.regs.PC
		w.switches++
		if w.switches > maxStackSwitches || !frameless && !rule.SwitchesStack {
			return nil, stack.EndBadAddress
		}
	}
	next := w.resolve(caller.PC)
	// An interrupted frame is real wherever it was: a signal is how a wild call ends.
	if next == nil && !rule.Interrupted || next != nil && next.noCall {
		return nil, stack.EndBadAddress
	}
	return next, 0
}
