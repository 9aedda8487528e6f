package ruby

import (
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const spRegister = amd64.RSP

// generatedCode is YJIT's, which lies in one region. It gives that no name, but each control frame that it
// runs has an address there to return to.
type generatedCode struct {
	*interpreter
	span vm.Span // of the region, as far as it has been seen
	code *unwind.Code
	rule unwind.Rule
	// depths are what wordsAboveSP has said of return addresses.
	depths map[uint64]int
}

func (g *generatedCode) isFound() bool { return g.code != nil }

// lookUpGenerated answers only for YJIT's code.
func (i *interpreter) lookUpGenerated(addr uint64, mapping vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	g := &i.generated
	mapped := vm.Span{Start: mapping.Start, End: mapping.End}
	if !g.span.Contains(addr) {
		if i.target.Sampled == nil || !i.returnsTo(mapped) {
			return mapping.Range, false
		}
		if !g.isFound() {
			g.start(i, mapped)
		}
		g.span = vm.Span{Start: min(g.span.Start, mapped.Start), End: max(g.span.End, mapped.End)}
	}
	return codemap.Range[*unwind.Code]{Start: g.span.Start, End: g.span.End, Code: g.code}, true
}

// returnsTo reports whether a control frame of the sample would return into a span.
func (i *interpreter) returnsTo(span vm.Span) bool {
	regions := i.target.Sampled.Regions
	sampled := i.target.Sampled.Bytes
	thread, _ := i.target.Sampled.Anchor(threadAnchor)
	frame, end := framesOf(sampled(wordAt(sampled(thread+uint64(i.threadContext), word), 0), contextSize))
	// The frames lie in order, whether each has a region or all share one.
	for n := range regions {
		for ; frame < end; frame += uint64(i.frameSize) {
			data, ok := regions[n].Slice(frame, int(i.frameSize))
			if !ok {
				break
			}
			if span.Contains(wordAt(data, i.frameJITReturn)) {
				return true
			}
		}
	}
	return false
}

func (g *generatedCode) start(i *interpreter, span vm.Span) {
	*g = generatedCode{interpreter: i, span: span, depths: map[uint64]int{}}
	g.code = unwind.NewCode(&stack.Module{Path: "[yjit]", Symbols: yjitName{}}, g)
	g.rule = unwind.Rule{
		Kind: stack.KindTrampoline, Via: stack.ViaRuntime, Stepper: g, Host: &host{i, inYJIT},
		Fallback: func(stack.PC) *unwind.Rule { return i.target.CPU.ChainGuess() },
	}
}

type yjitName struct{}

// Symbols implements stack.SymbolSource.
func (yjitName) Symbols(_, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: "(YJIT code)", Wrapper: true, Glue: true}}
}

// Rule implements unwind.RuleSource.
func (g *generatedCode) Rule(stack.PC) *unwind.Rule { return &g.rule }

// Step implements unwind.Stepper.
func (g *generatedCode) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	const mostDepths = 1 << 16
	pc := frame.PC()
	// YJIT may have written other code there since, so a depth counts only if it leads back to the interpreter.
	if depth, isKnown := g.depths[pc.Addr()]; isKnown && pc.IsReturn() && g.leave(frame, caller, depth) == 0 {
		return 0
	}
	depth := wordsAboveSP(g.codeFrom(frame))
	if pc.IsReturn() {
		if len(g.depths) == mostDepths {
			clear(g.depths)
		}
		g.depths[pc.Addr()] = depth
	}
	return g.leave(frame, caller, depth)
}

// leave does not restore what YJIT has saved, which no table of the interpreter's needs.
func (g *generatedCode) leave(frame *unwind.Cursor, caller *unwind.Registers, depth int) stack.End {
	rule := unwind.Rule{
		CFA: unwind.FromRegister(spRegister, int64(depth+1)*word), Return: unwind.FromCFA(-word).Load(),
		Lost: unwind.RegSetOf(amd64.RBX, amd64.R12, amd64.R13),
	}
	if end := frame.Apply(&rule, caller); end != 0 {
		return end
	}
	if !g.image.Moved(g.bias).Contains(caller.PC.Addr()) {
		return stack.EndNoRule
	}
	return 0
}

// codeFrom returns the instructions from a frame's pc on. Only the innermost frame's are those of the sample.
func (i *interpreter) codeFrom(frame *unwind.Cursor) []byte {
	pc := frame.PC()
	if !pc.IsReturn() {
		if code, wasCopied := frame.Bytes(pc.Addr(), codeAhead); wasCopied {
			return code
		}
	}
	return i.live.Peek(pc.Addr(), codeAhead)
}
