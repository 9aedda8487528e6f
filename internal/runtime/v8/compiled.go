package v8

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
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
	r *reader

	stream uint64 // the address of its InstructionStream
	code   uint64 // its Code
	record [codeSize]byte
	kind   uint32
	sighting

	optimized *optimized
	maglev    *maglev
	baseline  *baseline
}

const pageSize = 4096

func (r *reader) compiledAt(addr, lowest uint64) *compiled {
	known, ok := r.codes.Lookup(addr, codemap.Now)
	if ok && (r.sampledAt <= known.Code.checkedAt || known.Code.isThere()) {
		return known.Code
	}
	if r.sampledAt < r.noCode[addr/pageSize] {
		return nil
	}
	c := r.search(addr, lowest)
	switch {
	case c == nil && ok && !r.churns(): // it has been freed since, or its process has ended
		return known.Code
	case c == nil:
		if !ok {
			r.noCode[addr/pageSize] = r.readAt + trustedFor
		}
		return nil
	}
	if r.names.codeCount++; ok && (known.Code.code != c.code || known.Code.optimized != nil) {
		r.noteReplaced(known.Code.sighting)
	}
	r.codes.Add(codemap.Range[*compiled]{Start: c.Start, End: c.End, Code: c}, 0)
	return c
}

func (c *compiled) isThere() bool {
	r := c.r
	if header := r.Peek(c.stream, 2*word); vm.WordAt(header, 0) != r.streamMap || vm.WordAt(header, streamCode) != c.code {
		return false
	}
	now := r.object(c.code, codeSize)
	for _, offset := range []uint64{r.positions, r.deoptData, codeStream, codeStart} {
		if vm.WordAt(now, offset) != vm.WordAt(c.record[:], offset) {
			return false
		}
	}
	if o := c.optimized; o != nil && c.optimizationID() != o.id {
		return false
	}
	c.checkedAt = r.readAt
	return true
}

// spansSample reports whether the code was there before the sample and after it. Code that has gone
// since, as with its process, counts if it had lasted long and was seen a moment before.
func (c *compiled) spansSample() bool {
	at := c.r.sampledAt
	return c.foundAt <= at && (at <= c.checkedAt || c.isSettled() && at <= c.checkedAt+trustedFor)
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
			if first != r.streamMap && r.streamMap != 0 || first&7 != 1 || code&7 != 1 || first>>47 != 0 || r.typeOfMap(first) != r.streamType {
				continue
			}
			// Instructions can hold that word as well, but no Code then points back.
			if c := r.readCompiled(start+at-word, code); c != nil {
				if r.streamMap = first; c.Contains(addr) {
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
	c := &compiled{r: r, stream: stream, code: code, sighting: r.newSighting()}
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

var traps = []byte{0xcc, 0xcc}

// Rule implements unwind.RuleSource.
func (c *compiled) Rule(pc stack.PC) *unwind.Rule {
	const before, after = 8, 256 // an epilogue is short, and so is a prologue
	from := pc.Addr() - min(pc.Addr(), before)
	text := arch.Bytes{Data: bytes.Clone(c.r.Peek(c.Start+from, min(before+after, c.End-c.Start-from))), Start: from}
	if c.kind == regExpKind { // its prologue comes after its body
		from, text = 0, arch.Bytes{Data: c.r.Span(c.Start, c.End)}
	}
	// V8 13 overwrites code that it has given up with traps, all but the exits that it returns to.
	behind, ahead := arch.Around(text, pc.Addr())
	erased := bytes.HasSuffix(behind, traps) || bytes.HasPrefix(ahead, traps)
	mayBeGivenUp := c.kind > c.r.baselineKind && (erased || bytes.HasPrefix(ahead, deoptimize))
	if pc.IsReturn() && !mayBeGivenUp && !(amd64.CPU{}).FollowsCall(text, pc.Addr()) {
		return notACall
	}
	s := generated.Linked
	if (len(text.Data) == 0 || bytes.HasPrefix(ahead, traps)) && !pc.IsReturn() {
		s = flow.NoFrame
	} else if !pc.IsReturn() || c.kind == regExpKind {
		if found := generated.Ahead(text, pc.Addr(), noTailCalls); found.Found() {
			s = found
		}
	}
	switch {
	case c.kind == c.r.baselineKind:
		return c.baselineRule(pc, s)
	case c.kind > c.r.baselineKind:
		return c.optimizedRule(pc, s, text)
	case c.kind == regExpKind:
		rule := ruleOf(s, stack.KindJIT)
		rule.Identify = func(_ *unwind.Cursor, l *stack.Location) { c.r.names.name(l, site{calls: &regExpCalls}) }
		return rule
	}
	rule := ruleOf(s, stack.KindTrampoline)
	if s == generated.Linked { // under --interpreted-frames-native-stack, each function has its own interpreter
		rule.Identify = c.r.identifyInterpreted
	}
	return rule
}

// closureOf returns the JSFunction of a frame. Before the frame has it, it is in a register.
func closureOf(frame *unwind.Cursor, isBuilt bool) uint64 {
	if isBuilt {
		if closure := slot(frame, functionSlot); closure != 0 {
			return closure
		}
	}
	closure, _ := frame.Reg(amd64.RDI)
	return closure
}
