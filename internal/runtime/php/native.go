package php

import (
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const loopName = "execute_ex"

// A loop is the code of execute_ex.
type loop struct {
	// running leaves out its start and its end, where the frame register is still or again the caller's.
	running []vm.Span
	saved   unwind.Saved // the caller's frame register
	// dispatch is a jump to the next op's handler, which is how code from the JIT is entered.
	dispatch uint64
}

func findLoop(native *vm.Native) (l loop, ok bool) {
	entry, _ := native.ELF.LookupSymbol(loopName)
	parts := native.Around(entry.Value)
	if len(parts) == 0 {
		return loop{}, false
	}
	save, end := l.readStart(native, parts[0])
	if l.dispatch == 0 {
		return loop{}, false
	}
	parts[0].Start = end
	for _, part := range parts {
		l.addRunning(native, part, save)
	}
	return l, true
}

// readStart returns the store of the caller's frame register, and from where on that holds the loop's own frame.
func (l *loop) readStart(native *vm.Native, whole vm.Span) (save arch.Effect, end uint64) {
	isSaved := false
	for addr, inst := range native.Instructions(whole) {
		if end != 0 && inst.Flow == arch.Jump && inst.Indirect {
			l.dispatch = addr
			break
		}
		if end == 0 && inst.Writes().Has(frameRegister) {
			if !isSaved {
				break
			}
			end = addr + uint64(inst.Len)
		}
		for _, effect := range inst.Effects() {
			// A push would be the compiler's own doing.
			if end == 0 && effect.Op == arch.Store && effect.Src == frameRegister && len(inst.Effects()) == 1 {
				save = effect
				l.saved, isSaved = savedBy(native, addr, effect)
			}
		}
	}
	return save, end
}

func savedBy(native *vm.Native, addr uint64, store arch.Effect) (saved unwind.Saved, ok bool) {
	// The loop's bounds have come from this table.
	fde, _ := cfi.EHFrame(native.CPU.Layout(), native.ELF).Find(addr)
	rule := fde.Rule(addr)
	if rule == nil {
		return unwind.Saved{}, false
	}
	base, offset, ok := rule.CFA.Register()
	return unwind.Saved{Reg: store.Src, Recipe: unwind.FromCFA(int64(store.Imm) - offset).Load()}, ok && base == store.Dst
}

func (l *loop) addRunning(native *vm.Native, part vm.Span, save arch.Effect) {
	restores := func(e arch.Effect) bool {
		return e.Op == arch.Load && e.Dst == save.Src && e.Src == save.Dst && e.Imm == save.Imm
	}
	isEnding := false
	for addr, inst := range native.Instructions(part) {
		next := addr + uint64(inst.Len)
		switch {
		case !isEnding && slices.ContainsFunc(inst.Effects(), restores):
			l.running = append(l.running, vm.Span{Start: part.Start, End: next})
			isEnding = true
		case isEnding && (inst.Flow == arch.Return || inst.Flow == arch.Jump):
			part.Start = next
			isEnding = false
		}
	}
	if !isEnding {
		l.running = append(l.running, part)
	}
}

// findInternalCalls returns the calls by which C code runs an internal function, such as one that is a callback.
func findInternalCalls(native *vm.Native, caller []vm.Span, l *layout) (calls []vm.Span) {
	for _, part := range caller {
		for addr, inst := range native.Instructions(part) {
			// A return address is looked up by the call's last byte, which is here the offset of the pointer that it calls.
			last := addr + uint64(inst.Len) - 1
			if code := native.ELF.BytesAt(last); inst.Flow == arch.Call && inst.Indirect && len(code) > 0 && int64(code[0]) == l.functionHandler {
				calls = append(calls, vm.Span{Start: last, End: last + 1})
			}
		}
	}
	return calls
}

// The functions that only pass a call on.
var glueNames = []string{
	loopName, "execute_internal", "zend_execute", "zend_execute_script", "zend_execute_scripts", "_call_user_function_impl",
	"zend_generator_resume", "zend_generator_ensure_initialized", "zend_fiber_execute",
}

// IsGlue implements vm.Glued. The handlers of ops count, since it is the compiler's choice which of them are part of the loop.
func (*build) IsGlue(function string) bool {
	isHandler := strings.Contains(function, "_SPEC") && (strings.HasPrefix(function, "ZEND_") || strings.HasPrefix(function, "zend_"))
	isCall := strings.HasPrefix(function, "zend_call_function") || strings.HasPrefix(function, "zend_call_known_") || strings.HasPrefix(function, "zend_call_method")
	return isHandler || isCall || slices.Contains(glueNames, function)
}
