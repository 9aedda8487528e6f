/* Prints what internal/runtime/python/versions.go holds, from the headers of one CPython. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <stdio.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define VALUE(name, value) printf("%s %ld\n", #name, (long)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))
/* From 3.13, the runtime itself says where such a field is. */
#if PY_MINOR_VERSION >= 13
#define PUBLISHED(name, type, field, entry) FIELD(name, type, field), FIELD(published.name, _Py_DebugOffsets, entry)
#else
#define PUBLISHED(name, type, field, entry) FIELD(name, type, field)
#endif

static void threads(void)
{
	PUBLISHED(firstInterpreter, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
	PUBLISHED(nextInterpreter, PyInterpreterState, next, interpreter_state.next);
	PUBLISHED(previousThread, PyThreadState, prev, thread_state.prev);
	PUBLISHED(nextThread, PyThreadState, next, thread_state.next);
	PUBLISHED(threadInterpreter, PyThreadState, interp, thread_state.interp);
	PUBLISHED(threadSelf, PyThreadState, thread_id, thread_state.thread_id);
	FIELD(threadSerial, PyThreadState, id);
#if PY_MINOR_VERSION < 11
	FIELD(firstThread, PyInterpreterState, tstate_head);
	FIELD(threadTop, PyThreadState, frame);
#else
	PUBLISHED(firstThread, PyInterpreterState, threads.head, interpreter_state.threads_head);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(threadTop, PyThreadState, cframe);
	FIELD(cframeTop, _PyCFrame, current_frame);
	FIELD(cframeCaller, _PyCFrame, previous);
#elif PY_MINOR_VERSION >= 13
	PUBLISHED(threadTop, PyThreadState, current_frame, thread_state.current_frame);
#endif
#if PY_MINOR_VERSION == 11
	FIELD(threadFreeStart, PyThreadState, datastack_top);
	FIELD(threadFreeEnd, PyThreadState, datastack_limit);
#endif
}

static void gil(void)
{
#if PY_MINOR_VERSION < 12
	FIELD(runtimeGIL, _PyRuntimeState, ceval.gil);
#else
	FIELD(interpreterGIL, PyInterpreterState, ceval.gil);
#endif
	FIELD(gilHolder, struct _gil_runtime_state, last_holder);
	FIELD(gilLocked, struct _gil_runtime_state, locked);
	FIELD(gilCondition, struct _gil_runtime_state, cond);
}

static void frames(void)
{
#if PY_MINOR_VERSION < 11
	FIELD(frameCaller, PyFrameObject, f_back);
	FIELD(frameCode, PyFrameObject, f_code);
	FIELD(frameInstruction, PyFrameObject, f_lasti);
	FIELD(frameGlobals, PyFrameObject, f_globals);
	FIELD(frameLocals, PyFrameObject, f_localsplus);
#else
	PUBLISHED(frameCaller, _PyInterpreterFrame, previous, interpreter_frame.previous);
	PUBLISHED(frameOwner, _PyInterpreterFrame, owner, interpreter_frame.owner);
	PUBLISHED(frameLocals, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(frameCode, _PyInterpreterFrame, f_code);
	FIELD(frameInstruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
	PUBLISHED(frameCode, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
	PUBLISHED(frameInstruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#endif
#if PY_MINOR_VERSION == 9
	FIELD(frameProgress, PyFrameObject, f_executing);
#elif PY_MINOR_VERSION == 10
	FIELD(frameProgress, PyFrameObject, f_stackdepth);
#elif PY_MINOR_VERSION == 11
	FIELD(frameIsEntry, _PyInterpreterFrame, is_entry);
#endif
#ifdef Py_GIL_DISABLED
	PUBLISHED(frameCopy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
	PUBLISHED(codeCopies, PyCodeObject, co_tlbc, code_object.co_tlbc);
	FIELD(copiesEntries, _PyCodeArray, entries);
#endif
}

static void tasks(void)
{
#if PY_MINOR_VERSION < 11
	FIELD(generatorFrame, PyCoroObject, cr_frame);
#else
	FIELD(generatorFrame, PyCoroObject, cr_iframe);
	FIELD(generatorState, PyCoroObject, cr_frame_state);
#endif
#if PY_MINOR_VERSION >= 13
	VALUE(stateAwaiting, (unsigned char)FRAME_SUSPENDED_YIELD_FROM);
#elif PY_MINOR_VERSION >= 11
	VALUE(stateAwaiting, (unsigned char)FRAME_SUSPENDED);
#endif
#if PY_MINOR_VERSION >= 11
	VALUE(stateCreated, (unsigned char)FRAME_CREATED);
#endif
#if PY_MINOR_VERSION == 9
	FIELD(frameStackTop, PyFrameObject, f_stacktop);
#elif PY_MINOR_VERSION == 10
	FIELD(frameStackTop, PyFrameObject, f_valuestack);
#elif PY_MINOR_VERSION < 14
	FIELD(frameStackTop, _PyInterpreterFrame, stacktop);
#else
	FIELD(frameStackTop, _PyInterpreterFrame, stackpointer);
#endif
#if PY_MINOR_VERSION < 12
	FIELD(modules, PyInterpreterState, modules);
#else
	PUBLISHED(modules, PyInterpreterState, imports.modules, interpreter_state.imports_modules);
#endif
}

static void code(void)
{
	PUBLISHED(codeFile, PyCodeObject, co_filename, code_object.filename);
	PUBLISHED(codeFirstLine, PyCodeObject, co_firstlineno, code_object.firstlineno);
	FIELD(codeFlags, PyCodeObject, co_flags);
#if PY_MINOR_VERSION == 9
	FIELD(codeLines, PyCodeObject, co_lnotab);
#else
	PUBLISHED(codeLines, PyCodeObject, co_linetable, code_object.linetable);
#endif
#if PY_MINOR_VERSION < 11
	FIELD(codeName, PyCodeObject, co_name);
	FIELD(codeConstants, PyCodeObject, co_consts);
	FIELD(codeEnd, PyCodeObject, co_zombieframe);
#else
	PUBLISHED(codeName, PyCodeObject, co_qualname, code_object.qualname);
	FIELD(codeFirstTraced, PyCodeObject, _co_firsttraceable);
	PUBLISHED(codeEnd, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 12
	FIELD(codeVersion, PyCodeObject, co_version);
#endif
}

static long lowest_bit(const PyASCIIObject *string)
{
	unsigned state;
	memcpy(&state, &string->state, sizeof state);
	return __builtin_ctz(state);
}

static void objects(void)
{
	PUBLISHED(objectType, PyObject, ob_type, pyobject.ob_type);
	PUBLISHED(objectSize, PyVarObject, ob_size, bytes_object.ob_size);
	PUBLISHED(bytesData, PyBytesObject, ob_sval, bytes_object.ob_sval);
	PUBLISHED(stringLength, PyASCIIObject, length, unicode_object.length);
	PUBLISHED(stringState, PyASCIIObject, state, unicode_object.state);
	VALUE(asciiData, sizeof(PyASCIIObject));
	VALUE(wideData, sizeof(PyCompactUnicodeObject));
	VALUE(stringKindBit, lowest_bit(&(PyASCIIObject){.state.kind = 1}));
	PUBLISHED(typeName, PyTypeObject, tp_name, type_object.tp_name);
	PUBLISHED(typeFlags, PyTypeObject, tp_flags, type_object.tp_flags);
	PUBLISHED(dictKeys, PyDictObject, ma_keys, dict_object.ma_keys);
	PUBLISHED(dictValues, PyDictObject, ma_values, dict_object.ma_values);
#if PY_MINOR_VERSION < 11
	FIELD(typeDict, PyTypeObject, tp_dict);
	FIELD(typeDictOffset, PyTypeObject, tp_dictoffset);
	FIELD(functionCode, PyFunctionObject, func_code);
	FIELD(functionGlobals, PyFunctionObject, func_globals);
	FIELD(functionClosure, PyFunctionObject, func_closure);
	FIELD(functionName, PyFunctionObject, func_qualname);
#else
	FIELD(typeSharedKeys, PyHeapTypeObject, ht_cached_keys);
	FIELD(keysIndexBytes, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keysKind, PyDictKeysObject, dk_kind);
	FIELD(keysCount, PyDictKeysObject, dk_nentries);
	FIELD(keysIndex, PyDictKeysObject, dk_indices);
	FIELD(valuesData, PyDictValues, values);
#endif
#if PY_MINOR_VERSION >= 13
	FIELD(typeBasicSize, PyTypeObject, tp_basicsize);
	FIELD(valuesAreValid, PyDictValues, valid);
#endif
}

int main(void)
{
	threads();
	gil();
	frames();
	tasks();
	code();
	objects();
}
