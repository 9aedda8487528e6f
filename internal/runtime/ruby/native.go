package ruby

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

const loopName = "rb_vm_exec"

// landmarks are the native code that matters to a walk. Distributions strip most of its names.
type landmarks struct {
	loop        []vm.Span
	dispatcher  []vm.Span // vm_call0_body, through which C calls a method
	invocations []vm.Span // the dispatcher's calls of a method in C
	glue        []vm.Span // what must be hidden even if it has no name
	collector   []vm.Span
	roots       []vm.Span // where a fiber starts, or a thread that shares native ones with others; in order
}

func findLandmarks(native *vm.Native) (found landmarks, err error) {
	found.loop = native.Named(loopName)
	if len(found.loop) == 0 {
		found.loop = firstOf(calleesOf(native, native.Named("rb_iseq_eval")), func(f []vm.Span) bool { return findCore(native, f) != nil })
	}
	if len(found.loop) == 0 {
		return found, errors.New("but its " + loopName + " was not found")
	}
	found.glue = findCore(native, found.loop)
	waysToLoop := append(symtab.WaysTo(native.ELF, loopName), found.loop[0].Start)
	for _, function := range findPushers(native) {
		calls := invocationsIn(native, function)
		switch {
		case len(calls) == 0: // a compiler of such code
		case slices.ContainsFunc(exitsOf(native, function), func(to uint64) bool { return slices.Contains(waysToLoop, to) }):
			found.dispatcher = append(found.dispatcher, function...)
			found.invocations = append(found.invocations, calls...)
		default:
			found.glue = append(found.glue, function...)
		}
	}
	found.collector = findCollector(native)
	found.roots = append(findFiberEntry(native), native.Named("co_start")...)
	slices.SortFunc(found.roots, func(a, b vm.Span) int { return cmp.Compare(a.Start, b.Start) })
	return found, nil
}

func firstOf(functions [][]vm.Span, isWanted func([]vm.Span) bool) []vm.Span {
	if i := slices.IndexFunc(functions, isWanted); i >= 0 {
		return functions[i]
	}
	return nil
}

// exitsOf returns where a function calls or jumps to outside itself, or the words that say so.
func exitsOf(native *vm.Native, function []vm.Span) (targets []uint64) {
	const most = 256
	for _, span := range function {
		for _, inst := range native.Instructions(span) {
			leaves := (inst.Flow == arch.Call || inst.Flow == arch.Jump) && inst.Target != 0 && !vm.AnyHolds(function, inst.Target)
			if leaves && len(targets) < most && !slices.Contains(targets, inst.Target) {
				targets = append(targets, inst.Target)
			}
		}
	}
	return targets
}

func calleesOf(native *vm.Native, function []vm.Span) (callees [][]vm.Span) {
	for _, target := range exitsOf(native, function) {
		if callee := native.Around(target); len(callee) > 0 && !symtab.InStubs(native.ELF, target) {
			callees = append(callees, callee)
		}
	}
	return callees
}

// findCore returns the loop's vm_exec_core, in which the code of each instruction jumps to that of the next.
func findCore(native *vm.Native, loop []vm.Span) []vm.Span {
	const leastJumps = 32
	return firstOf(calleesOf(native, loop), func(function []vm.Span) bool {
		jumps := 0
		for _, inst := range native.Instructions(function[0]) {
			if inst.Flow == arch.Jump && inst.Indirect && inst.Target == 0 {
				jumps++
			}
		}
		return jumps >= leastJumps
	})
}

// findPushers returns the functions that hold the flags for the frame of a method in C.
func findPushers(native *vm.Native) (functions [][]vm.Span) {
	const mostMatches, flags = 32, cMethodMagic | cFrameFlag | localFlag
	entry, _ := native.ELF.LookupSymbol("ruby_run_node")
	text, start := native.ELF.Loaded(entry.Value)
	for _, constant := range []uint32{flags, flags | keywordsFlag} {
		spelt := binary.LittleEndian.AppendUint32(nil, constant)
		at := 0
		for range mostMatches {
			distance := bytes.Index(text[at:], spelt)
			if distance < 0 {
				break
			}
			addr := start + uint64(at+distance)
			at += distance + len(spelt)
			if firstOf(functions, func(f []vm.Span) bool { return vm.AnyHolds(f, addr) }) == nil {
				functions = append(functions, native.Around(addr))
			}
		}
	}
	return functions
}

// findFiberEntry returns the function that a fiber starts in. Of those whose address is taken on the way
// to a switch of fibers, it is the one that is short and has no way to return.
func findFiberEntry(native *vm.Native) []vm.Span {
	const mostFunctions, longest = 48, 128
	if named := native.Named("fiber_entry"); len(named) > 0 {
		return named
	}
	functions := [][]vm.Span{native.Named("rb_fiber_yield")}
	for next := 0; next < min(len(functions), mostFunctions); next++ { //nolint:intrange // functions grows
		for _, addr := range addressesTakenIn(native, functions[next]) {
			taken := native.Around(addr)
			if len(taken) == 1 && taken[0].Start == addr && taken[0].End-addr <= longest && neverReturns(native, taken[0]) {
				return taken
			}
		}
		functions = append(functions, calleesOf(native, functions[next])...)
	}
	return nil
}

func neverReturns(native *vm.Native, function vm.Span) bool {
	for _, inst := range native.Instructions(function) {
		if inst.Flow != arch.Next && inst.Flow != arch.Call {
			return false
		}
	}
	return true
}

// findCollector returns the functions that start a collection or go on with one.
func findCollector(native *vm.Native) (spans []vm.Span) {
	for _, name := range []string{"gc_start", "gc_continue", "gc_rest", "gc_marks_rest", "gc_sweep_step"} {
		spans = append(spans, native.Named(name)...)
	}
	// Distributions strip those names, but keep the tracing points that lie in the collector.
	for name, addr := range native.TracingPoints("ruby") {
		if strings.HasPrefix(name, "gc__") && !vm.AnyHolds(spans, addr) {
			spans = append(spans, native.Around(addr)...)
		}
	}
	return spans
}

// The functions that only pass a call on.
var (
	gluePrefixes = []string{
		"vm_exec", "vm_call", "vm_invoke", "vm_yield", "vm_sendish", "invoke_block", "invoke_iseq_block", "invoke_bmethod", "jit_exec",
		"rb_vm_call", "rb_vm_invoke", "rb_vm_yield", "rb_vm_send", "rb_vm_opt_send", "rb_call0", "rb_funcall", "rb_yield", "rb_block_call", "rb_proc_call",
		"call_cfunc_", "ractor_safe_call_cfunc_", "builtin_invoker", "rb_iterate", "rb_iseq_eval",
	}
	glueNames = []string{"rb_call", "invoke_bf", "iterate_method", "yield_under", "rb_ec_yield"}
)

// IsGlue implements vm.Glued.
func (*build) IsGlue(function string) bool {
	return slices.Contains(glueNames, function) || slices.ContainsFunc(gluePrefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}
