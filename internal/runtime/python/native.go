package python

import (
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const loopName = "_PyEval_EvalFrameDefault"

// An activity is the unwind.Host of native code that has a name of its own to a Python programmer.
type activity struct {
	*interpreter
	name string
	kind stack.Kind
}

func (a *activity) AppendFrames(frames []stack.Location, _ *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	site.IsReplaced = true
	return append(frames, a.names.Mark(a.name, a.kind)), 0
}

// findCollector returns the function that every collection goes through, if anything leads to it.
func findCollector(native *vm.Native, minor int) []vm.Span {
	names := []string{"gc_collect_main", "_PyGC_Collect"}
	if minor == 9 {
		names = []string{"collect"}
	}
	for _, name := range names {
		if spans := native.Named(name); len(spans) > 0 {
			return spans
		}
	}
	// Distributions strip those names, but keep the tracing point that lies in the function.
	for name, addr := range native.TracingPoints("python") {
		if name == "gc__start" {
			return native.Around(addr)
		}
	}
	return nil
}

// findGILWaits returns the calls in which a thread sleeps until it gets the GIL. Their function is
// static, but it is the only one near PyEval_RestoreThread that waits for a condition.
func findGILWaits(native *vm.Native) (calls []vm.Span) {
	const mostFunctions = 64
	waits := symtab.WaysTo(native.ELF, "pthread_cond_timedwait")
	restore, _ := native.ELF.LookupSymbol("PyEval_RestoreThread")
	functions := []uint64{restore.Value}
	for next := 0; next < min(len(functions), mostFunctions) && len(calls) == 0; next++ {
		for _, span := range native.Around(functions[next]) {
			for addr, inst := range native.Instructions(span) {
				leaves := inst.Flow == arch.Call || inst.Flow == arch.Jump && !span.Contains(inst.Target)
				switch {
				case inst.Flow == arch.Call && slices.Contains(waits, inst.Target):
					// A return address is looked up by the call's last byte, where no thread can stand.
					end := addr + uint64(inst.Len)
					calls = append(calls, vm.Span{Start: end - 1, End: end})
				case leaves && !inst.Indirect && !symtab.InStubs(native.ELF, inst.Target) && !slices.Contains(functions, inst.Target):
					functions = append(functions, inst.Target)
				}
			}
		}
	}
	return calls
}

// The functions that only pass a call on, by their names without leading underscores.
var (
	gluePrefixes = []string{
		"PyEval_Eval", "PyEval_Vector", "PyEval_Call", "PyObject_Call", "PyObject_Vectorcall", "PyObject_FastCall", "PyVectorcall_",
		"PyFunction_Vectorcall", "Py_VectorCall", "Py_BuiltinCall", "PyCallMethodDescriptor", "PyStackRef_Call",
		"cfunction_call", "cfunction_vectorcall", "method_vectorcall", "gen_send", "TAIL_CALL_",
		"slot_tp_", "slot_nb_", "slot_sq_", "slot_mp_", "slot_am_", "vectorcall_",
	}
	glueNames = []string{
		"PyObject_MakeTpCall", "PyCFunction_Call", "PyGen_Send", "PyGen_am_send", "PyIter_Send", "PyIter_Next", "iternext", "gen_iternext",
		"call_function", "do_call_core", "function_code_fastcall", "object_vacall", "callmethod", "call_method", "call_attribute",
		"call_unbound_noarg", "type_call", "wrapperdescr_call", "wrapperdescr_raw_call", "wrapper_call", "run_eval_code_obj", "run_mod",
	}
)

// IsGlue implements vm.Glued.
func (*build) IsGlue(function string) bool {
	function = strings.TrimLeft(function, "_")
	return slices.Contains(glueNames, function) || slices.ContainsFunc(gluePrefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}
