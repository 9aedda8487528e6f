package v8

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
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
	return regexp.MustCompile(`Handler$|Trampoline|^(CEntry|JS.*Entry|JS.*Construct|Call|Construct|Interpreter|Baseline|Adaptor|CompileLazy|(Generic)?JSToWasm|WasmToJs)`)
})

// entries are the builtins through which C++ calls JavaScript.
var entries = []string{"JSEntry", "JSConstructEntry", "JSRunMicrotasksEntry"}

func (b *builtins) Rule(pc stack.PC) *unwind.Rule {
	rule := b.ruleOf(flow.NoFrame, stack.KindTrampoline)
	_ = mapped.Guard(func() { rule = b.describe(pc) }) // a file that is cut short leaves the guess
	return rule
}

func (b *builtins) describe(pc stack.PC) *unwind.Rule {
	if rule := b.resumed(pc); rule != nil {
		return rule
	}
	in, _ := routineAt(b.builtins, pc.Lookup())
	if pc.IsReturn() && !b.cpu.FollowsCall(b.text, pc.Addr()) || in == nil {
		return unwind.NotACall
	}
	_, code := arch.Around(b.text, in.start)
	code = code[:min(uint64(len(code)), in.end-in.start)]
	name, kind := strings.TrimPrefix(in.name, builtinPrefix), stack.KindNative
	if glue().MatchString(name) {
		kind = stack.KindTrampoline
	}
	s := b.generated.Ahead(arch.Bytes{Data: code, Start: in.start}, pc.Addr(), func(jump uint64) bool { return !b.isSwitch(code[:jump-in.start]) })
	switch {
	case strings.HasPrefix(name, "DeoptimizationEntry"), strings.HasPrefix(name, "ContinueTo"), strings.HasPrefix(name, "InterpreterEnterAt"):
		s = flow.NoFrame // they take frames apart and make others
	case b.entrySaves > 0 && slices.Contains(entries, name):
		s = b.calledFromCpp(arch.Bytes{Data: code, Start: in.start}, pc, b.entrySaves)
	case !s.Found() && pc.IsReturn(): // the call never returns
		s = b.generated.Linked
	case name == "BaselineOutOfLinePrologue" && !pc.IsReturn() && !b.baselineLinks:
		if rule := b.beforeBaselineFrame(code, pc.Addr()-in.start, s); rule != nil {
			return rule
		}
	}
	rule := b.ruleOf(s, kind)
	switch {
	case s != b.generated.Linked:
	case strings.HasPrefix(name, "InterpreterEntryTrampoline"):
		rule.Identify = b.identifyInterpreted
	case kind == stack.KindNative:
		rule.Identify = b.identifyNative
	}
	if pc.IsReturn() && slices.Contains(resumers, name) {
		rule.Host = awaiters{b.reader}
	}
	if pc.IsReturn() && slices.Contains(callbackRunners, name) {
		rule.Host = callback{}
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
	rule := b.ruleOf(b.generated.Linked, stack.KindTrampoline)
	switch name := strings.TrimPrefix(in.name, builtinPrefix); {
	case strings.Contains(name, "InterpreterEnterAt"):
		rule.Identify = b.identifyInterpreted
	case !strings.HasPrefix(name, "ContinueTo"):
		return nil
	}
	return rule
}

// identifyNative knows a builtin that JavaScript can call, such as Array.prototype.map, by its frame.
func (b *builtins) identifyNative(frame *unwind.Cursor, location *stack.Location) {
	if isPointer(b.slot(frame, contextSlot)) {
		location.Kind = stack.KindVMNative
	}
}
