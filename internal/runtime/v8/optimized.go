package v8

import (
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// optimized is what Maglev or TurboFan has recorded of where its code came from.
type optimized struct {
	compilation
	outermost *source // nil if that cannot be read
	positions []byte
	// Each inlining is the position of a call, and the index of the function among the literals.
	inlinings []byte
	literals  []byte
	inlined   map[int32]*source
	calls     map[position]*[]stack.Symbol
}

// A compilation tells optimized code from any other.
type compilation struct {
	id     uint64 // no two in a heap have the same
	shared uint64 // of the outermost function
}

func (c *compiled) readCompilation() compilation {
	r := c.r
	elements := r.object(c.field(r.deoptData), arrayData+word*(r.outermost+1))
	found := compilation{id: vm.WordAt(elements, arrayData+word*(r.outermost-1)), shared: vm.WordAt(elements, arrayData+word*r.outermost)}
	if r.wrapsShared {
		found.shared = r.field(found.shared, wrapped)
	}
	return found
}

const inliningSize = 16

// literal returns one of the objects that the code refers to.
func (o *optimized) literal(index int32) uint64 {
	return vm.WordAt(o.literals, word*uint64(uint32(index))) &^ weakBit
}

func (c *compiled) readOptimized() *optimized {
	r := c.r
	element := func(index uint64) uint64 { return r.field(c.field(r.deoptData), arrayData+word*index) }
	o := &optimized{compilation: c.readCompilation(), inlined: map[int32]*source{}, calls: map[position]*[]stack.Symbol{}}
	o.outermost = r.sourceOf(o.shared)
	o.positions = r.array(c.field(r.positions), 1)
	o.inlinings = r.array(element(r.inlinings), 1)
	o.literals = r.array(element(r.literals), word)
	o.inlined[-1] = o.outermost
	for at := uint64(word); at < uint64(len(o.inlinings)); at += inliningSize {
		if index := int32(vm.WordAt(o.inlinings, at)); o.inlined[index] == nil {
			o.inlined[index] = r.sourceOf(o.literal(index))
		}
	}
	r.heldBytes += len(o.positions) + len(o.literals)
	return o
}

// callsAt returns nil if any of the functions is not known.
func (o *optimized) callsAt(innermost position) *[]stack.Symbol {
	const maxDepth = 256
	if calls, ok := o.calls[innermost]; ok || o.outermost == nil {
		return calls
	}
	var calls []stack.Symbol
	p := innermost
	for ; p.inlining() >= 0; p = position(vm.WordAt(o.inlinings, uint64(p.inlining())*inliningSize)) {
		at := uint64(p.inlining()) * inliningSize
		function := o.inlined[int32(vm.WordAt(o.inlinings, at+word))]
		if function == nil || at >= uint64(len(o.inlinings)) || len(calls) == maxDepth {
			return nil
		}
		calls = append(calls, function.at(p.offset()))
	}
	calls = append(calls, o.outermost.at(p.offset()))
	o.calls[innermost] = &calls
	return &calls
}

func (c *compiled) optimizedRule(pc stack.PC, s flow.Frame) *unwind.Rule {
	o, r := c.optimized, c.r
	var at position
	var calls *[]stack.Symbol
	switch {
	case s != r.generated.Linked || o.outermost == nil:
	case c.maglev != nil:
		var known bool
		calls, known = c.maglev.callsAt(pc)
		if !known {
			return r.ruleOf(s, stack.KindJIT)
		}
	// V8 turns the return address of code that it has given up to one of a row of exits.
	case pc.IsReturn() && r.isExit(c.text, pc.Addr()) && r.isExit(c.text, pc.Addr()-exitLen):
		at = positionAt(o.positions, int64(pc.Addr()))
	default:
		at = positionAt(o.positions, int64(pc.Lookup()))
	}
	if calls == nil {
		calls = o.callsAt(at)
	}
	rule := r.ruleOf(s, stack.KindJIT)
	isBuilt := s == r.generated.Linked
	var last siteToken
	rule.Identify = func(frame *unwind.Cursor, location *stack.Location) {
		if c.ran(frame, r.closureOf(frame, isBuilt), isBuilt) {
			r.names.nameAgain(location, site{calls: calls}, &last)
		}
	}
	return rule
}

// ran reports whether a frame was running this very code.
func (c *compiled) ran(frame *unwind.Cursor, closure uint64, isBuilt bool) bool {
	r, o := c.r, c.optimized
	if o.outermost == nil {
		c.drop() // it was being moved
		return false
	}
	if r.standsStill {
		return true
	}
	shared, wasCopied := r.sharedOf(frame, closure)
	switch {
	case wasCopied && isBuilt && shared != o.shared:
		// What was read while the collector moved it, or in an earlier heap at this address, is not live after all.
		c.liveIn = nil
		return false
	case r.proves(&c.sighting):
		return true
	}
	return r.witnesses(closure, o.shared, o.outermost)
}
