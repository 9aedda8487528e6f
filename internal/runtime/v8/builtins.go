package v8

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// builtins is the unwind.RuleSource of the routines in V8's file, which has no tables for them.
type builtins struct {
	*reader
	text arch.Text
}

// glue matches the builtins that only pass a call on, or run one bytecode.
var glue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`Handler$|Trampoline|^(CEntry|JS.*Entry|JS.*Construct|Call|Construct|Interpreter|Baseline|Adaptor|CompileLazy)`)
})

var notACall = &unwind.Rule{NoCall: true}

func (b *builtins) Rule(pc stack.PC) *unwind.Rule {
	rule := ruleOf(flow.NoFrame, stack.KindTrampoline)
	_ = mapped.Guard(func() { rule = b.describe(pc) }) // a file that is cut short leaves the guess
	return rule
}

func (b *builtins) describe(pc stack.PC) *unwind.Rule {
	if rule := b.resumed(pc); rule != nil {
		return rule
	}
	in, _ := routineAt(b.builtins, pc.Lookup())
	if pc.IsReturn() && !(amd64.CPU{}).FollowsCall(b.text, pc.Addr()) || in == nil {
		return notACall
	}
	_, code := arch.Around(b.text, in.start)
	code = code[:min(uint64(len(code)), in.end-in.start)]
	name, kind := strings.TrimPrefix(in.name, builtinPrefix), stack.KindNative
	if glue().MatchString(name) {
		kind = stack.KindTrampoline
	}
	s := generated.Ahead(arch.Bytes{Data: code, Start: in.start}, pc.Addr(), func(jump uint64) bool { return !isSwitch(code[:jump-in.start]) })
	switch {
	case strings.HasPrefix(name, "DeoptimizationEntry"), strings.HasPrefix(name, "ContinueTo"), strings.HasPrefix(name, "InterpreterEnterAt"):
		s = flow.NoFrame // they take frames apart and make others
	case !s.Found() && pc.IsReturn(): // the call never returns
		s = generated.Linked
	case name == "BaselineOutOfLinePrologue" && !pc.IsReturn():
		if rule := b.beforeBaselineFrame(code, pc.Addr()-in.start, s); rule != nil {
			return rule
		}
	}
	rule := ruleOf(s, kind)
	switch {
	case s != generated.Linked:
	case strings.HasPrefix(name, "InterpreterEntryTrampoline"):
		rule.Identify = b.identifyInterpreted
	case kind == stack.KindNative:
		rule.Identify = identifyNative
	}
	return rule
}

// resumed describes the frames that the deoptimizer makes of inlined calls. Nothing has called from
// them: they return to the start of a builtin. It returns nil for any other frame.
func (b *builtins) resumed(pc stack.PC) *unwind.Rule {
	in, _ := routineAt(b.builtins, pc.Addr())
	if !pc.IsReturn() || in == nil || in.start != pc.Addr() {
		return nil
	}
	rule := ruleOf(generated.Linked, stack.KindTrampoline)
	switch name := strings.TrimPrefix(in.name, builtinPrefix); {
	case strings.Contains(name, "InterpreterEnterAt"):
		rule.Identify = b.identifyInterpreted
	case !strings.HasPrefix(name, "ContinueTo"):
		return nil
	}
	return rule
}

// identifyNative knows a builtin that JavaScript can call, such as Array.prototype.map, by its frame.
func identifyNative(frame *unwind.Cursor, location *stack.Location) {
	if isPointer(slot(frame, contextSlot)) {
		location.Kind = stack.KindVMNative
	}
}

// beforeBaselineFrame describes the builtin that baseline code calls to build its frame, up to where
// it has. It pops its own return address, so the frame is that of its caller. It returns nil elsewhere.
func (b *builtins) beforeBaselineFrame(code []byte, offset uint64, outer flow.Frame) *unwind.Rule {
	framedAt := bytes.Index(code, setFP)
	var inst arch.Inst
	poppedAt, holder := -1, arch.Unknown
	for at := 0; at < framedAt; at += inst.Len {
		amd64.CPU{}.Decode(code[at:], 0, &inst)
		if e := inst.Effects(); len(e) >= 2 && e[0].Op == arch.Load && e[0].Src == rsp {
			for holder, poppedAt = 0, at; !(inst.Writes() &^ unwind.RegSetOf(rsp)).Has(holder) && holder < unwind.NumRegs; {
				holder++
			}
		}
	}
	var rule *unwind.Rule
	outerSP, _ := outer.SP.Above(rsp)
	switch at := int(offset); {
	case poppedAt < 0 || outer == generated.Linked || !outer.PC.InMemory():
		return nil
	case poppedAt < at && at <= framedAt:
		rule = ruleOf(flow.Frame{SP: flow.In(rsp, outerSP-word), PC: flow.In(holder, 0), FP: outer.FP}, stack.KindTrampoline)
	case outerSP == 2*word && !bytes.HasPrefix(code[at:], setFP):
		rule = ruleOf(generated.Called, stack.KindTrampoline)
	default:
		return nil
	}
	rule.Identify = func(frame *unwind.Cursor, _ *stack.Location) { *b.callerHasNoFrame.In(frame) = true }
	return rule
}
