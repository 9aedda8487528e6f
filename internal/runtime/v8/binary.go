package v8

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A build is what the file that holds V8 says of it. Addresses are the file's own.
type build struct {
	*version
	*dialect
	// builtins are the routines that were generated when V8 was built, and collectors the functions
	// of the garbage collector. Both are in address order.
	builtins, collectors []routine
	// Instance types.
	streamType, sharedType, scopeInfoType, scriptType, bytecodeType, codeType uint16
	asyncFunctionType, asyncGeneratorType, requestType                        uint16
	promiseType, reactionType, capabilityType, oddballType                    uint16
	// bytecodeSizes has the size of each bytecode, then with each of the two prefixes that widen it.
	bytecodeSizes []byte
	collections   *collections // nil if they cannot be found
	builtinTable  vm.Span      // empty if it has no symbol
	wasmState     uint64       // the variable that leads to all WebAssembly code, or 0
}

type routine struct {
	start, end uint64
	name       string
}

func routineAt(routines []routine, addr uint64) (found *routine, next int) {
	next = sort.Search(len(routines), func(i int) bool { return routines[i].start > addr })
	if next > 0 && addr < routines[next-1].end {
		return &routines[next-1], next
	}
	return nil, next
}

const (
	builtinPrefix = "Builtins_"
	internalName  = "_ZN2v88internal"
)

// holdsV8 is quick to say no: V8 is over ten megabytes of code.
func holdsV8(file *elf.File) bool {
	if len(file.Data) < 10<<20 {
		return false
	}
	_, ok := file.CachedSymbol("v8dbg_SmiTag")
	return ok
}

func readBuild(file *elf.File) (*build, error) {
	b, values, code := &build{}, map[string]uint32{}, map[string][]byte{}
	for _, kind := range []stdelf.SectionType{stdelf.SHT_SYMTAB, stdelf.SHT_DYNSYM} {
		table := file.SymbolTable(kind)
		for s := range table.Defined() {
			b.note(file, s, table.Name(s), values, code)
		}
		if len(values) > 0 {
			break
		}
	}
	release := [2]uint32{values[internalName+"7Version6major_E"], values[internalName+"7Version6minor_E"]}
	const smiShiftWithoutCompression = 31
	b.version = versions[release]
	b.dialect = dialects[file.Machine]
	switch {
	case b.version == nil || b.dialect == nil || values["v8dbg_SmiShiftSize"] != smiShiftWithoutCompression:
		return nil, fmt.Errorf("this build of V8 %d.%d is not one that truestack reads (those of Node 20, 22 and 24 on x86-64 and arm64)", release[0], release[1])
	case len(b.builtins) == 0:
		return nil, errors.New("this build of V8 has had its symbol table stripped")
	}
	b.collections = b.findCollections(code[markCompactName], code[markLiveObjectsName])
	instanceType := func(class, name string) uint16 { return uint16(values["v8dbg_type_"+class+"__"+name+"_TYPE"]) }
	b.streamType, b.sharedType = instanceType("InstructionStream", "INSTRUCTION_STREAM"), instanceType("SharedFunctionInfo", "SHARED_FUNCTION_INFO")
	b.scopeInfoType, b.scriptType = instanceType("ScopeInfo", "SCOPE_INFO"), instanceType("Script", "SCRIPT")
	b.bytecodeType, b.codeType = instanceType("BytecodeArray", "BYTECODE_ARRAY"), instanceType("Code", "CODE")
	b.asyncFunctionType = instanceType("JSAsyncFunctionObject", "JS_ASYNC_FUNCTION_OBJECT")
	b.asyncGeneratorType = instanceType("JSAsyncGeneratorObject", "JS_ASYNC_GENERATOR_OBJECT")
	b.requestType = instanceType("AsyncGeneratorRequest", "ASYNC_GENERATOR_REQUEST")
	b.promiseType, b.reactionType = instanceType("JSPromise", "JS_PROMISE"), instanceType("PromiseReaction", "PROMISE_REACTION")
	b.capabilityType, b.oddballType = instanceType("PromiseCapability", "PROMISE_CAPABILITY"), instanceType("Oddball", "ODDBALL")
	for _, routines := range [][]routine{b.builtins, b.collectors} {
		slices.SortFunc(routines, func(a, b routine) int { return cmp.Compare(a.start, b.start) })
	}
	// Some builds give builtins no size.
	for i := range b.builtins[1:] {
		b.builtins[i].end = b.builtins[i+1].start
	}
	return b, nil
}

func (b *build) note(file *elf.File, s elf.Symbol, name []byte, values map[string]uint32, code map[string][]byte) {
	has := func(prefix string) bool { return len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix }
	switch {
	case has(builtinPrefix):
		const smallestBuiltin = 32
		b.builtins = append(b.builtins, routine{s.Value, s.Value + max(s.Size, smallestBuiltin), string(name)})
	case has("v8dbg_") || has(internalName+"7Version6m"):
		// One that is zero may be left out of the file.
		if data := file.BytesAt(s.Value); len(data) >= 4 {
			values[string(name)] = binary.LittleEndian.Uint32(data)
		}
	case has(internalName + "11interpreter9Bytecodes14kBytecodeSizesE"):
		data := file.BytesAt(s.Value)
		b.bytecodeSizes = bytes.Clone(data[:min(s.Size, uint64(len(data)))])
	case string(name) == internalName+"12_GLOBAL__N_1L16builtin_metadataE":
		b.builtinTable = vm.Span{Start: s.Value, End: s.Value + s.Size}
	case string(name) == internalName+"4wasm12_GLOBAL__N_117global_wasm_stateE":
		b.wasmState = s.Value
	case string(name) == markCompactName || string(name) == markLiveObjectsName:
		data := file.BytesAt(s.Value)
		code[string(name)] = data[:min(s.Size, uint64(len(data)))]
	case slices.ContainsFunc(collectors, has) && !strings.Contains(string(name), "."):
		b.collectors = append(b.collectors, routine{start: s.Value, end: s.Value + s.Size})
	}
}
