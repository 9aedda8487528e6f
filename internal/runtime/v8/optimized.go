package v8

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// optimized is what Maglev or TurboFan has recorded of where its code came from.
type optimized struct {
	shared    uint64
	id        uint64  // no two compilations have the same
	outermost *source // nil if that cannot be read
	positions []byte
	// Each inlining is the position of a call, and the index of the function among the literals.
	inlinings []byte
	inlined   map[int32]*source
	calls     map[position]*[]stack.Symbol
}

func (c *compiled) optimizationID() uint64 {
	return c.r.field(c.field(c.r.deoptData), arrayData+word*(c.r.outermost-1))
}

func (c *compiled) readOptimized() *optimized {
	const inliningSize = 16
	r := c.r
	data := c.field(r.deoptData)
	element := func(array, index uint64) uint64 { return r.field(array, arrayData+word*index) }
	o := &optimized{id: c.optimizationID(), shared: element(data, r.outermost), inlined: map[int32]*source{}, calls: map[position]*[]stack.Symbol{}}
	if r.typed(o.shared, word, r.sharedType) == nil {
		o.shared = r.field(o.shared, wrapped)
	}
	o.outermost, o.positions, o.inlinings = r.readSource(o.shared), r.array(c.field(r.positions), 1), r.array(element(data, r.inlinings), 1)
	o.inlined[-1] = o.outermost
	for at, literals := uint64(word), element(data, r.literals); at < uint64(len(o.inlinings)); at += inliningSize {
		if index := int32(vm.WordAt(o.inlinings, at)); o.inlined[index] == nil {
			o.inlined[index] = r.readSource(element(literals, uint64(index)) &^ weakBit)
		}
	}
	if r.field(c.code, r.deoptData) != data || r.field(c.code, r.positions) != c.field(r.positions) || c.optimizationID() != o.id { // they were moved meanwhile
		o.outermost = nil
	}
	return o
}

// callsAt returns nil if any of the functions is not known.
func (o *optimized) callsAt(innermost position) *[]stack.Symbol {
	const inliningSize, maxDepth = 16, 256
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

// deoptimize is the start of a call to a builtin through the register that points to V8's roots.
var deoptimize = []byte{0x41, 0xff, 0x55}

func (c *compiled) optimizedRule(pc stack.PC, s flow.Frame, text arch.Bytes) *unwind.Rule {
	if c.optimized == nil || c.optimized.outermost == nil {
		c.optimized = c.readOptimized()
		c.foundAt = c.r.newSighting().foundAt // only now is it known which compilation this is
	}
	o, r := c.optimized, c.r
	var at position
	before, from := arch.Around(text, pc.Addr())
	var calls *[]stack.Symbol
	switch {
	case s != generated.Linked || o.outermost == nil:
	case c.kind == r.baselineKind+1 && r.operands != "":
		if c.maglev == nil {
			c.maglev = c.readMaglev()
		}
		calls = c.maglev.callsAt(pc)
	// V8 turns the return address of code that it has given up to one of a row of exits.
	case pc.IsReturn() && bytes.HasPrefix(from, deoptimize) && len(before) >= 4 && bytes.HasPrefix(before[len(before)-4:], deoptimize):
		at = positionAt(o.positions, int64(pc.Addr()))
	default:
		at = positionAt(o.positions, int64(pc.Lookup()))
	}
	if calls == nil {
		calls = o.callsAt(at)
	}
	rule := ruleOf(s, stack.KindJIT)
	rule.Identify = func(frame *unwind.Cursor, location *stack.Location) {
		// Code that was not seen on both sides of the sample has to be borne out by the frame.
		closure := closureOf(frame, s == generated.Linked)
		if c.spansSample() && !r.contradicts(closure, o.shared, o.outermost) || !r.mayRepeat(o.outermost) && r.field(closure, r.shared) == o.shared {
			r.names.name(location, site{calls: calls})
		}
	}
	return rule
}
