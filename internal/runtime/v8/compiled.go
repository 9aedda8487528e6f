package v8

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A compiled is a piece of generated code in the heap. It is an unwind.RuleSource whose own addresses
// are offsets in the code.
type compiled struct {
	codeRange
	sighting
	r *reader

	optimized *optimized
	maglev    *maglev
	baseline  *baseline

	stream uint64 // the address of its InstructionStream
	code   uint64 // its Code
	record [codeSize]byte
	kind   uint32
	// All that names its frames is read with it, since it may be gone before the next is walked.
	text []byte
}

const pageSize = 4096

// recentCodes has the code that was last found at each of some addresses, which spares most frames a search.
type recentCodes [1 << 13]*compiled

func (codes *recentCodes) at(addr uint64) **compiled {
	const stretch = 128 // bytes that share a place
	return &codes[addr/stretch%uint64(len(codes))]
}

// drop makes the next frame in the code read it again.
func (c *compiled) drop() {
	c.liveIn = nil
	c.r.codes.Remove(c.Start, c.End, 0)
}

// generatedAt reports false for code that is not V8's.
func (r *reader) generatedAt(addr, mappingStart uint64) (codeRange, bool) {
	recent := r.recentCodes.at(addr)
	if c := *recent; c != nil && c.Contains(addr) && r.isLive(&c.sighting) {
		return c.codeRange, true
	}
	known, wasKnown := r.codes.Lookup(addr, codemap.Now)
	if r.counterOf(addr) == 0 && (!wasKnown || r.collections != nil) {
		if code, isWasm := r.wasmAt(addr); isWasm {
			return code, true
		}
	}
	c := known.Code
	if !wasKnown || !c.isStillThere() {
		if !wasKnown && r.sampledAt < r.foreignUntil[addr/pageSize] && r.counterOf(addr) == 0 {
			return codeRange{}, false
		}
		c = r.learnCode(addr, mappingStart, c)
	}
	switch {
	case c != nil && (!r.hasEpoch || r.proves(&c.sighting)):
		*recent = c
		return c.codeRange, true
	case c == nil && r.findsForeign(addr, mappingStart):
		r.codes.Remove(known.Start, known.End, 0)
		return codeRange{}, false
	}
	return codeRange{Start: addr, End: addr + 1, Bias: addr, Code: r.goneCode}, true
}

// findsForeign takes an address at which the heap has no code now, and reports whether it had none at
// the sample either.
func (r *reader) findsForeign(addr, mappingStart uint64) bool {
	const foreignFor = uint64(100 * time.Millisecond)
	if r.counterOf(addr) != 0 {
		return false
	}
	if _, wasForeign := r.foreignUntil[addr/pageSize]; !wasForeign {
		// A page that the heap has given back holds zeros, and the kernel can join its mapping to another.
		heapIsAsItWas := r.standsStill || r.hasEpoch && r.epochLasts()
		if r.Word(addr) == 0 || r.codeMappings[mappingStart] && !heapIsAsItWas {
			return false
		}
	}
	r.foreignUntil[addr/pageSize] = r.readAt + foreignFor
	r.heldObjects++
	return true
}

// learnCode takes the code that has been at the address, or nil.
func (r *reader) learnCode(addr, lowest uint64, earlier *compiled) *compiled {
	c := r.search(addr, lowest)
	if c == nil || !c.readTables() {
		return nil
	}
	if earlier != nil && (earlier.code != c.code || earlier.optimized != nil) {
		r.noteReplaced(&earlier.sighting)
	}
	c.sighting = r.newSighting(c.code)
	r.codes.Add(codemap.Range[*compiled]{Start: c.Start, End: c.End, Code: c}, 0)
	r.codeMappings[lowest] = true
	delete(r.foreignUntil, addr/pageSize)
	r.heldObjects++
	r.heldBytes += len(c.text)
	return c
}

// readTables reports false if the code has changed meanwhile.
func (c *compiled) readTables() bool {
	r := c.r
	c.text = r.Span(c.Start, c.End)
	switch {
	case c.kind == r.baselineKind:
		c.baseline = c.readBaseline()
	case c.kind > r.baselineKind:
		c.optimized = c.readOptimized()
		if c.kind == r.baselineKind+1 && r.operands != "" {
			c.maglev = c.readMaglev()
		}
	}
	return c.text != nil && c.isUnchanged()
}

// isStillThere reports whether the code was there at the sample or since.
func (c *compiled) isStillThere() bool {
	if c.r.isCurrent(&c.sighting) {
		return true
	}
	if !c.isUnchanged() {
		return false
	}
	c.checkedAt = c.r.readAt
	return true
}

func (c *compiled) isUnchanged() bool {
	r := c.r
	if header := r.Peek(c.stream, 2*word); vm.WordAt(header, 0) != r.streamMap || vm.WordAt(header, streamCode) != c.code {
		return false
	}
	now := r.object(c.code, codeSize)
	for _, offset := range []uint64{r.positions, r.deoptData, codeStream, codeStart} {
		if vm.WordAt(now, offset) != c.field(offset) {
			return false
		}
	}
	if uint32(vm.WordAt(now, r.instructionSize)) != uint32(c.End-c.Start) {
		return false
	}
	return c.optimized == nil || c.readCompilation() == c.optimized.compilation
}

// goneRules describes code that was freed or moved before it could be read. A function has built its
// frame before it calls.
type goneRules struct{ *dialect }

func (g goneRules) Rule(pc stack.PC) *unwind.Rule {
	if pc.IsReturn() {
		return g.ruleOf(g.generated.Linked, stack.KindJIT)
	}
	return g.ruleOf(flow.NoFrame, stack.KindJIT)
}

// search looks back from addr for the header of the object that holds it.
func (r *reader) search(addr, lowest uint64) *compiled {
	const largestCode = 4 << 20
	var buffer [pageSize + word]byte
	for end, size := addr&^(word-1), uint64(1024); end > lowest && addr-end < largestCode; size = pageSize {
		start := max(end-min(end, size), lowest)
		data := r.Fill(buffer[:end-start+word], start)
		if uint64(len(data)) < end-start+word {
			return nil
		}
		for at := end - start; at > 0; at -= word {
			first, code := vm.WordAt(data, at-word), vm.WordAt(data, at-word+streamCode)
			if first != r.streamMap && r.streamMap != 0 || first&7 != 1 || code&7 != 1 || first>>48 != 0 || r.typeOfMap(first) != r.streamType {
				continue
			}
			// Instructions can hold that word as well, but no Code then points back.
			if c := r.readCompiled(start+at-word, code); c != nil {
				r.streamMap = first
				if c.Contains(addr) {
					return c
				}
				return nil
			}
		}
		end = start
	}
	return nil
}

func (r *reader) readCompiled(stream, code uint64) *compiled {
	c := &compiled{r: r, stream: stream, code: code}
	copy(c.record[:], r.object(code, codeSize))
	start, size := c.field(codeStart), uint64(binary.LittleEndian.Uint32(c.record[r.instructionSize:]))
	if c.field(codeStream) != stream+1 || start-stream > 2*codeSize || size > vm.MaxSpan {
		return nil
	}
	c.kind = binary.LittleEndian.Uint32(c.record[r.flags:]) & kindMask
	c.codeRange = codeRange{Start: start, End: start + size, Bias: start, Code: unwind.NewCode(r.names.module, c)}
	return c
}

func (c *compiled) field(offset uint64) uint64 { return vm.WordAt(c.record[:], offset) }

var regExpCalls = []stack.Symbol{{Function: "(regular expression)"}}

// Rule implements unwind.RuleSource.
func (c *compiled) Rule(pc stack.PC) *unwind.Rule {
	r, text := c.r, arch.Bytes{Data: c.text}
	// V8 13 overwrites code that it has given up with traps, all but the exits that it returns to.
	behind, ahead := arch.Around(text, pc.Addr())
	atTrap := r.traps != nil && bytes.HasPrefix(ahead, r.traps)
	erased := atTrap || r.traps != nil && bytes.HasSuffix(behind, r.traps)
	mayBeGivenUp := c.kind > r.baselineKind && (erased || r.isExit(c.text, pc.Addr()))
	if pc.IsReturn() && !mayBeGivenUp && !r.cpu.FollowsCall(text, pc.Addr()) {
		return unwind.NotACall
	}
	s := r.generated.Linked
	switch {
	case atTrap && !pc.IsReturn():
		s = flow.NoFrame
	case c.kind == regExpKind && r.regExpSaves > 0:
		s = r.calledFromCpp(text, pc, r.regExpSaves)
	case !pc.IsReturn() && c.kind >= r.baselineKind:
		s = cmp.Or(r.generated.AheadInFunction(text, pc.Addr()), s)
	case !pc.IsReturn() || c.kind == regExpKind:
		if found := r.generated.Ahead(text, pc.Addr(), noTailCalls); found.Found() {
			s = found
		}
	}
	switch {
	case c.kind == r.baselineKind:
		return c.baselineRule(pc, s)
	case c.kind > r.baselineKind:
		return c.optimizedRule(pc, s)
	case c.kind == regExpKind:
		return r.named(r.ruleOf(s, stack.KindJIT), &regExpCalls)
	}
	rule := r.ruleOf(s, stack.KindTrampoline)
	if s == r.generated.Linked { // under --interpreted-frames-native-stack, each function has its own interpreter
		rule.Identify = r.identifyInterpreted
	}
	return rule
}
