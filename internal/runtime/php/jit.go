package php

import (
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A jit unwinds the code that opcache generates. The loop jumps to that code, which runs in the loop's own native frame,
// so it is shown as if the jump were a call. Only a few stubs move the stack pointer, or are called and return.
type jit struct {
	module *stack.Module
	// The walker caches rules by their code. That is renewed, since a restart of opcache puts other instructions there.
	code      *unwind.Code
	renewedAt uint64
	pages     map[uint64]*codePage
	analyses  int
}

const codePageSize = 4096

// A codePage is kept for the samples that are walked after the process has ended.
type codePage struct {
	data     []byte // with the start of the next, so that it holds its last instruction
	analysis int    // for which it was last read
}

type jitSymbols struct{}

func (jitSymbols) Symbols(_, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: "(JIT code)", Wrapper: true, Glue: true}}
}

// ranLast reports whether the frames so far end with generated code.
func (j *jit) ranLast(frames []stack.Location) bool {
	return j.module != nil && len(frames) > 0 && frames[len(frames)-1].Module == j.module
}

// Claims implements vm.Code.
func (i *interpreter) Claims() vm.Span { return vm.Span{} }

// Lookup implements vm.Code. The code that PCRE generates is the process's own, and opcache's is shared.
func (i *interpreter) Lookup(addr, _ uint64, mapping vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	if !i.target.SharedCode.Contains(addr) {
		return mapping.Range, false
	}
	j := &i.jit
	if j.module == nil {
		j.module = &stack.Module{Path: "[php-jit]", Symbols: jitSymbols{}}
		j.pages = map[uint64]*codePage{}
	}
	if now := clock.Now(); j.code == nil || now > j.renewedAt+uint64(time.Second) {
		j.code = unwind.NewCode(j.module, i)
		j.renewedAt = now
	}
	return codemap.Range[*unwind.Code]{Start: mapping.Start, End: mapping.End, Code: j.code}, true
}

type fixedAddress uint64

func (a fixedAddress) Eval(*unwind.Cursor, uint64) (uint64, bool) { return uint64(a), true }

// Rule implements unwind.RuleSource for generated code.
func (i *interpreter) Rule(pc stack.PC) *unwind.Rule {
	i.readLateAt = clock.Now()
	i.jit.analyses++
	rule := &unwind.Rule{Kind: stack.KindTrampoline, Via: stack.ViaAnalysis}
	way, isFound := i.wayOut(pc.Addr())
	if !isFound {
		rule.Via = stack.ViaGuess
	}
	sp := i.target.CPU.Layout().SP
	if way.returns {
		rule.CFA = unwind.FromRegister(sp, way.rise+word)
		rule.Return = unwind.FromCFA(-word).Load()
	} else {
		rule.CFA = unwind.FromRegister(sp, way.rise)
		rule.Return = unwind.FromExpression(fixedAddress(i.loop.dispatch + i.bias))
		rule.Interrupted = true
	}
	return rule
}

// A way is a path through generated code.
type way struct {
	addr    uint64
	rise    int64 // of the stack pointer so far
	returns bool  // at its end, where others go on to another op
}

// wayOut follows the instructions from an address to the nearest that leaves generated code.
func (i *interpreter) wayOut(start uint64) (found way, ok bool) {
	const mostInstructions = 4096
	sp := i.target.CPU.Layout().SP
	seen := map[uint64]bool{}
	var inst arch.Inst
	for ways := []way{{addr: start}}; len(ways) > 0 && len(seen) < mostInstructions; ways = ways[1:] {
		w := ways[0]
		if !i.target.SharedCode.Contains(w.addr) {
			w.returns = !vm.AnyHolds(i.loop.running, w.addr-i.bias) // from a tail call
			return w, true
		}
		code := i.generatedAt(w.addr)
		isUnwritten := len(code) < 2 || code[0] == 0 && code[1] == 0
		if seen[w.addr] || isUnwritten {
			continue
		}
		seen[w.addr] = true
		i.target.CPU.Decode(code, w.addr, &inst)
		rise, isKnown := riseOf(&inst, sp)
		next := way{addr: w.addr + uint64(inst.Len), rise: w.rise + rise}
		switch {
		case inst.Flow == arch.Return || inst.Flow == arch.Jump && inst.Indirect:
			w.returns = inst.Flow == arch.Return
			return w, true
		case !isKnown || inst.Flow == arch.Stop || inst.Flow == arch.Invalid:
		case inst.Flow == arch.Next || inst.Flow == arch.Call:
			ways = append(ways, next)
		case inst.Flow == arch.Jump:
			ways = append(ways, way{addr: inst.Target, rise: next.rise})
		default:
			ways = append(ways, next, way{addr: inst.Target, rise: next.rise})
		}
	}
	return way{}, false
}

func riseOf(inst *arch.Inst, sp unwind.Reg) (rise int64, isKnown bool) {
	for _, effect := range inst.Effects() {
		switch {
		case effect.Dst != sp || effect.Op == arch.Store || effect.Op == arch.Compare:
		case effect.Op == arch.Move && effect.Src == sp:
			rise += int64(effect.Imm)
		default:
			return 0, false
		}
	}
	return rise, !inst.Clobbers.Has(sp)
}

// generatedAt returns the code from an address on, as it is now or was last seen.
func (i *interpreter) generatedAt(addr uint64) []byte {
	const mostPages, longestInstruction = 1024, 15
	j, offset := &i.jit, addr%codePageSize
	page := j.pages[addr-offset]
	if page == nil {
		if len(j.pages) == mostPages {
			clear(j.pages)
		}
		page = new(codePage)
		j.pages[addr-offset] = page
	}
	if page.analysis != j.analyses {
		page.analysis = j.analyses
		var data [codePageSize + longestInstruction]byte
		if read := i.memory.Fill(data[:], addr-offset); len(read) > 0 {
			page.data = read
		}
	}
	return page.data[min(offset, uint64(len(page.data))):]
}
