package v8

import (
	"encoding/binary"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// baseline is what is known of code that was compiled straight from bytecode.
type baseline struct {
	// The code of the bytecode at offsets[i] ends at ends[i].
	ends, offsets []uint32
	// builtAt follows the call that builds the frame.
	builtAt uint64
	// function is that of the latest frame to show one. A later function's code can be equal in every address.
	function *function
}

func (c *compiled) readBaseline() *baseline {
	r, b := c.r, &baseline{}
	var inst arch.Inst
	for code := c.text[:min(len(c.text), 128)]; inst.Flow != arch.Call && b.builtAt < uint64(len(code)); b.builtAt += uint64(inst.Len) {
		r.cpu.Decode(code[b.builtAt:], 0, &inst)
	}
	array := c.field(r.deoptData)
	start := array&^7 + r.bytecodes
	bytecodes, count := r.Span(start, start+uint64(smi(r.field(array, arrayLength)))), len(r.bytecodeSizes)/3
	var end uint64
	offset := 0
	for table := r.array(c.field(r.positions), 1); offset < len(bytecodes); {
		size, n := binary.Uvarint(table)
		if n <= 0 {
			break
		}
		end, table = end+size, table[n:]
		b.ends = append(b.ends, uint32(end))
		b.offsets = append(b.offsets, uint32(offset))
		if len(b.ends) == 1 {
			continue // that was the prologue
		}
		const prefixes = 4 // wide and extra wide, then the same for a debugger
		scale := 0
		if op := int(bytecodes[offset]); op < prefixes && offset+1 < len(bytecodes) {
			scale, offset = 1+op%2, offset+1
		}
		if int(bytecodes[offset]) >= count {
			break
		}
		offset += int(r.bytecodeSizes[scale*count+int(bytecodes[offset])])
	}
	return b
}

func (c *compiled) baselineRule(pc stack.PC, s flow.Frame) *unwind.Rule {
	r, b, offset := c.r, c.baseline, int64(-1)
	if i := sort.Search(len(b.ends), func(i int) bool { return uint64(b.ends[i]) > pc.Lookup() }); i < len(b.ends) {
		offset = int64(b.offsets[i])
	}
	if !pc.IsReturn() && pc.Addr() < b.builtAt && !r.baselineLinks {
		s = r.generated.Called
	}
	rule, building := r.ruleOf(s, stack.KindJIT), pc.Lookup() < b.builtAt
	if building && pc.IsReturn() && !r.baselineLinks {
		rule.Stepper = baselineEntry{&c.r.callerHasNoFrame, r.ruleOf(s, stack.KindJIT), r.ruleOf(r.generated.Called, stack.KindJIT)}
	}
	isLinked := s == r.generated.Linked
	var last siteToken
	rule.Identify = func(frame *unwind.Cursor, location *stack.Location) {
		isBuilt := isLinked && !*r.callerHasNoFrame.In(frame)
		r.names.nameAgain(location, c.baselineSite(frame, offset, isBuilt, isBuilt && !building), &last)
	}
	return rule
}

// baselineSite takes the offset in the bytecode that the code's table gives for a frame.
func (c *compiled) baselineSite(frame *unwind.Cursor, offset int64, isBuilt, hasBytecode bool) site {
	r := c.r
	bytecode, closure := c.field(r.deoptData), r.closureOf(frame, isBuilt)
	isProven := r.proves(&c.sighting)
	last := c.baseline.function
	switch own := r.slot(frame, bytecodeSlot); {
	case hasBytecode && own != bytecode: // it is being moved, or this is other code by now
		return site{function: r.functionOf(frame, own, closure), offset: noPosition}
	case isProven && last != nil && r.isLive(&last.sighting): // no other can have its bytecode in this epoch
		r.seekPositions(last)
		return site{function: last, offset: offset}
	case !hasBytecode && !isProven && r.sampledAt < r.churnsUntil:
		return site{}
	}
	f := r.functionOf(frame, bytecode, closure)
	if f != nil && last != nil && f.source != last.source {
		c.drop() // the table is that of the last
		return site{function: f, offset: noPosition}
	}
	if f != nil && isProven && hasBytecode {
		c.baseline.function = f
	}
	return site{function: f, offset: offset}
}

// A baselineEntry is a frame in the call that builds it.
type baselineEntry struct {
	hasNoFrame       *unwind.Local[bool]
	built, frameless *unwind.Rule
}

func (e baselineEntry) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	if !*e.hasNoFrame.In(frame) {
		return frame.Apply(e.built, caller)
	}
	*e.hasNoFrame.In(frame) = false
	return frame.Apply(e.frameless, caller)
}
