package v8

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/wasm"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	symbolsource "github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A wasmCode is one function's code, or a table of jumps, or a wrapper. It is an unwind.RuleSource
// whose own addresses are offsets in the code.
type wasmCode struct {
	codeRange
	r         *reader
	text      []byte
	module    *wasm.Module // nil unless it is a function
	function  uint32
	positions []byte
	inlinings []byte
}

const wasmInstructions, wasmCodeSize = word, 64

// The sizes in a WasmCode, which follow the pointer to its tables.
const (
	instructionBytes = iota
	relocationBytes
	positionBytes
	inliningBytes
)

func (v *version) wasmSizeIn(fields []byte, which uint64) uint64 {
	return uint64(binary.LittleEndian.Uint32(fields[v.wasmTables+word+4*which:]))
}

func (r *reader) readWasmCode(m *nativeModule, code, addr uint64) *wasmCode {
	extent := r.extentOf(m, code)
	fields := r.Span(code, code+wasmCodeSize)
	if !extent.Contains(addr) || fields == nil {
		return nil
	}
	c := r.newWasmCode(extent)
	c.function = binary.LittleEndian.Uint32(fields[r.wasmIndex:])
	if c.function != math.MaxUint32 {
		c.module = m.names
	}
	protectedBytes := uint64(binary.LittleEndian.Uint32(fields[r.wasmIndex-4:]))
	positions := vm.WordAt(fields, r.wasmTables) + protectedBytes + r.wasmSizeIn(fields, relocationBytes)
	inlinings := positions + r.wasmSizeIn(fields, positionBytes)
	c.positions = r.Span(positions, inlinings)
	c.inlinings = r.Span(inlinings, inlinings+r.wasmSizeIn(fields, inliningBytes))
	if c.text == nil || r.extentOf(m, code) != extent { // it has been freed meanwhile
		return nil
	}
	return c
}

func (r *reader) newWasmCode(extent vm.Span) *wasmCode {
	c := &wasmCode{r: r, text: r.Span(extent.Start, extent.End)}
	c.codeRange = codeRange{Start: extent.Start, End: extent.End, Bias: extent.Start, Code: unwind.NewCode(r.names.module, c)}
	return c
}

// wrapperAt answers for one address, since the bounds of such code are not known.
func (r *reader) wrapperAt(addr uint64) *wasmCode {
	const behind, ahead = 8, 1024
	start := addr - min(behind, addr%pageSize)
	c := r.newWasmCode(vm.Span{Start: start})
	c.text = r.Fill(make([]byte, ahead), start)
	c.Start, c.End = addr, addr+1
	return c
}

var (
	unknownWasm = []stack.Symbol{{Function: marks.Unknown("WebAssembly")}}
	wasmGlue    = []stack.Symbol{{Function: "(WebAssembly glue)"}}
)

// goneWasm describes code that was freed before it could be read.
type goneWasm struct{ *reader }

func (g goneWasm) Rule(pc stack.PC) *unwind.Rule {
	return g.named(goneRules{g.dialect}.Rule(pc), &unknownWasm)
}

// Rule implements unwind.RuleSource.
func (c *wasmCode) Rule(pc stack.PC) *unwind.Rule {
	r, text := c.r, arch.Bytes{Data: c.text}
	if pc.IsReturn() && !r.cpu.FollowsCall(text, pc.Addr()) {
		return unwind.NotACall
	}
	s := r.generated.Linked
	if !pc.IsReturn() {
		s = r.generated.Ahead(text, pc.Addr(), func(jump uint64) bool { return !r.isSwitch(c.text[:jump]) })
	}
	if c.module == nil {
		return r.named(r.ruleOf(s, stack.KindTrampoline), &wasmGlue)
	}
	if s == flow.NoFrame && c.hasBuiltFrameBy(pc.Addr()) { // as in a loop with no end
		s = r.generated.Linked
	}
	calls := c.symbolsAt(pc)
	return r.named(r.ruleOf(s, stack.KindJIT), &calls)
}

// hasBuiltFrameBy holds after the first call or check that has a position.
func (c *wasmCode) hasBuiltFrameBy(offset uint64) bool {
	return positionAt(c.positions, int64(offset)) != 0
}

// A wasmCall is a function, and an offset in its body or noPosition.
type wasmCall struct {
	function uint32
	offset   int
}

// callsFrom returns those of a position, outermost first.
func (c *wasmCode) callsFrom(p position) (calls []wasmCall) {
	const maxDepth = 64
	size := c.r.wasmInlining
	for p.inlining() >= 0 {
		at := uint64(p.inlining()) * size
		if at+size > uint64(len(c.inlinings)) || len(calls) == maxDepth {
			return []wasmCall{{c.function, noPosition}}
		}
		calls = append(calls, wasmCall{uint32(vm.WordAt(c.inlinings, at)), p.offset()})
		p = position(vm.WordAt(c.inlinings, at+size-word))
	}
	calls = append(calls, wasmCall{c.function, p.offset()})
	slices.Reverse(calls)
	return calls
}

// symbolsAt allows for V8's noting a position only at calls, checks and instructions that can trap.
// Between two of those, the inlined calls are the ones that both share.
func (c *wasmCode) symbolsAt(pc stack.PC) (symbols []stack.Symbol) {
	before, after := positionsAround(c.positions, int64(pc.Lookup()))
	calls := c.callsFrom(before)
	if !pc.IsReturn() {
		others := c.callsFrom(after)
		shared := 1
		for shared < min(len(calls), len(others)) && calls[shared-1] == others[shared-1] && calls[shared].function == others[shared].function {
			shared++
		}
		calls = calls[:shared]
		calls[shared-1].offset = noPosition
	}
	for _, call := range slices.Backward(calls) {
		symbols = append(symbols, c.symbolOf(call))
	}
	return symbols
}

func (c *wasmCode) symbolOf(call wasmCall) stack.Symbol {
	s := stack.Symbol{Function: cmp.Or(c.module.FunctionName(call.function), fmt.Sprintf("wasm-function[%d]", call.function)), File: c.module.Name}
	if symbolsource.IsMangled(s.Function) {
		s.Linkage = s.Function
		s.Function = symbolsource.QualifiedName(s.Linkage)
	}
	if start, ok := c.module.Position(call.function, 0); ok {
		s.File, s.StartLine, s.Line = start.File, start.Line, start.Line
	}
	if at, ok := c.module.Position(call.function, uint64(call.offset)); ok && call.offset != noPosition {
		s.File, s.Line, s.Column = at.File, at.Line, at.Column
	}
	return s
}
