package python

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

const word = 8

// A layout has the offsets of one version, on any 64-bit CPU. testdata/python/offsets.c says which field each is.
type layout struct {
	minor          int
	isFreeThreaded bool

	firstInterpreter, nextInterpreter, firstThread                          int64
	previousThread, nextThread, threadInterpreter, threadSelf, threadSerial int64
	threadTop                                                               int64 // a frame, or in 3.11 and 3.12 a _PyCFrame
	threadFreeStart, threadFreeEnd                                          int64 // bound the memory of frames that have returned
	cframeTop, cframeCaller                                                 int64

	// The GIL is in _PyRuntime, or from 3.12 each interpreter points to one.
	runtimeGIL, interpreterGIL, gilHolder, gilLocked, gilCondition int64

	frameCaller, frameCode, frameInstruction, frameOwner, frameIsEntry, frameGlobals, frameLocals int64
	frameProgress                                                                                 int64 // says whether the loop is running it
	frameStackTop, generatorFrame, generatorState, modules                                        int64
	stateAwaiting, stateCreated                                                                   int64 // values of a generator's state
	// Without the GIL each thread runs its own copy of the bytecode.
	frameCopy, codeCopies, copiesEntries int64

	codeName, codeFile, codeLines, codeFirstLine, codeFlags, codeVersion, codeFirstTraced, codeConstants int64
	codeEnd                                                                                              int64 // of all that we read; from 3.11 the bytecode follows

	objectType, objectSize, bytesData                                int64
	stringLength, stringState, stringKindBit, asciiData, wideData    int64
	typeName, typeFlags, typeBasicSize, typeDict, typeDictOffset     int64
	typeSharedKeys, dictKeys, dictValues, valuesData, valuesAreValid int64
	keysIndexBytes, keysKind, keysCount, keysIndex                   int64
	functionCode, functionGlobals, functionClosure, functionName     int64
}

const (
	oldestMinor, newestMinor = 9, 14
	firstToPublish           = 13 // its offsets, in the _Py_DebugOffsets that _PyRuntime starts with

	none = -1 // the version has no such field
)

// A field has a column for each version from the oldest, and a last one for the newest without the GIL.
type field struct {
	name    string
	offset  *int64
	offsets [7]int64
	// published are the places in _Py_DebugOffsets, for the last columns. What is there overrides the offset.
	published [3]int64
}

var private = [...]int64{none, none, none}

func (l *layout) fields() []field {
	return []field{
		{"firstInterpreter", &l.firstInterpreter, [...]int64{32, 32, 40, 40, 632, 808, 808}, [...]int64{40, 40, 40}},
		{"nextInterpreter", &l.nextInterpreter, [...]int64{0, 0, 0, 0, 7264, 7272, 7272}, [...]int64{64, 64, 64}},
		{"firstThread", &l.firstThread, [...]int64{8, 8, 16, 72, 7344, 7344, 7344}, [...]int64{72, 72, 72}},
		{"previousThread", &l.previousThread, [...]int64{0, 0, 0, 0, 0, 0, 0}, [...]int64{160, 184, 184}},
		{"nextThread", &l.nextThread, [...]int64{8, 8, 8, 8, 8, 8, 8}, [...]int64{168, 192, 192}},
		{"threadInterpreter", &l.threadInterpreter, [...]int64{16, 16, 16, 16, 16, 16, 16}, [...]int64{176, 200, 200}},
		{"threadSelf", &l.threadSelf, [...]int64{176, 176, 152, 136, 152, 152, 152}, [...]int64{192, 216, 216}},
		{"threadSerial", &l.threadSerial, [...]int64{256, 256, 240, 224, 224, 224, 224}, private},
		{"threadTop", &l.threadTop, [...]int64{24, 24, 56, 56, 72, 72, 72}, [...]int64{184, 208, 208}},
		{"threadFreeStart", &l.threadFreeStart, [...]int64{none, none, 304, none, none, none, none}, private},
		{"threadFreeEnd", &l.threadFreeEnd, [...]int64{none, none, 312, none, none, none, none}, private},
		{"cframeTop", &l.cframeTop, [...]int64{none, none, 8, 0, none, none, none}, private},
		{"cframeCaller", &l.cframeCaller, [...]int64{none, none, 16, 8, none, none, none}, private},
		{"runtimeGIL", &l.runtimeGIL, [...]int64{352, 352, 360, none, none, none, none}, private},
		{"interpreterGIL", &l.interpreterGIL, [...]int64{none, none, none, 384, 16, 16, 16}, private},
		{"gilHolder", &l.gilHolder, [...]int64{8, 8, 8, 8, 8, 8, 16}, private},
		{"gilLocked", &l.gilLocked, [...]int64{16, 16, 16, 16, 16, 16, 24}, private},
		{"gilCondition", &l.gilCondition, [...]int64{32, 32, 32, 32, 32, 32, 40}, private},
		{"frameCaller", &l.frameCaller, [...]int64{24, 24, 48, 8, 8, 8, 8}, [...]int64{232, 256, 256}},
		{"frameCode", &l.frameCode, [...]int64{32, 32, 32, 0, 0, 0, 0}, [...]int64{240, 264, 264}},
		{"frameInstruction", &l.frameInstruction, [...]int64{104, 96, 56, 56, 56, 56, 56}, [...]int64{248, 272, 272}},
		{"frameOwner", &l.frameOwner, [...]int64{none, none, 69, 70, 70, 74, 78}, [...]int64{264, 288, 288}},
		{"frameIsEntry", &l.frameIsEntry, [...]int64{none, none, 68, none, none, none, none}, private},
		{"frameCopy", &l.frameCopy, [...]int64{none, none, none, none, none, none, 72}, [...]int64{none, none, 304}},
		{"frameGlobals", &l.frameGlobals, [...]int64{48, 48, none, none, none, none, none}, private},
		{"frameProgress", &l.frameProgress, [...]int64{116, 80, none, none, none, none, none}, private},
		{"frameLocals", &l.frameLocals, [...]int64{360, 352, 72, 72, 72, 80, 80}, [...]int64{256, 280, 280}},
		{"frameStackTop", &l.frameStackTop, [...]int64{72, 64, 64, 64, 64, 64, 64}, private},
		{"generatorFrame", &l.generatorFrame, [...]int64{16, 16, 80, 72, 72, 72, 88}, private},
		{"generatorState", &l.generatorState, [...]int64{none, none, 75, 67, 67, 67, 83}, private},
		{"stateAwaiting", &l.stateAwaiting, [...]int64{none, none, 255, 255, 255, 255, 255}, private},
		{"stateCreated", &l.stateCreated, [...]int64{none, none, 254, 254, 253, 253, 253}, private},
		{"modules", &l.modules, [...]int64{856, 856, 888, 944, 7656, 7688, 7712}, [...]int64{88, 96, 96}},
		{"codeName", &l.codeName, [...]int64{112, 112, 128, 128, 128, 128, 144}, [...]int64{296, 336, 336}},
		{"codeFile", &l.codeFile, [...]int64{104, 104, 112, 112, 112, 112, 128}, [...]int64{280, 320, 320}},
		{"codeLines", &l.codeLines, [...]int64{120, 120, 136, 136, 136, 136, 152}, [...]int64{304, 344, 344}},
		{"codeFirstLine", &l.codeFirstLine, [...]int64{40, 40, 72, 68, 68, 68, 84}, [...]int64{312, 352, 352}},
		{"codeFlags", &l.codeFlags, [...]int64{36, 36, 48, 48, 48, 48, 64}, private},
		{"codeVersion", &l.codeVersion, [...]int64{none, none, none, 92, 92, 92, 108}, private},
		{"codeFirstTraced", &l.codeFirstTraced, [...]int64{none, none, 168, 176, 184, 192, 208}, private},
		{"codeConstants", &l.codeConstants, [...]int64{56, 56, none, none, none, none, none}, private},
		{"codeCopies", &l.codeCopies, [...]int64{none, none, none, none, none, none, 224}, [...]int64{none, none, 392}},
		{"codeEnd", &l.codeEnd, [...]int64{128, 128, 184, 192, 200, 208, 232}, [...]int64{344, 384, 384}},
		{"copiesEntries", &l.copiesEntries, [...]int64{none, none, none, none, none, none, 8}, private},
		{"objectType", &l.objectType, [...]int64{8, 8, 8, 8, 8, 8, 24}, [...]int64{360, 408, 408}},
		{"objectSize", &l.objectSize, [...]int64{16, 16, 16, 16, 16, 16, 32}, [...]int64{520, 600, 600}},
		{"bytesData", &l.bytesData, [...]int64{32, 32, 32, 32, 32, 32, 48}, [...]int64{528, 608, 608}},
		{"stringLength", &l.stringLength, [...]int64{16, 16, 16, 16, 16, 16, 32}, [...]int64{552, 632, 632}},
		{"stringState", &l.stringState, [...]int64{32, 32, 32, 32, 32, 32, 48}, [...]int64{544, 624, 624}},
		{"stringKindBit", &l.stringKindBit, [...]int64{2, 2, 2, 2, 2, 2, 8}, private},
		{"asciiData", &l.asciiData, [...]int64{48, 48, 48, 40, 40, 40, 56}, private},
		{"wideData", &l.wideData, [...]int64{72, 72, 72, 56, 56, 56, 72}, private},
		{"typeName", &l.typeName, [...]int64{24, 24, 24, 24, 24, 24, 40}, [...]int64{376, 424, 424}},
		{"typeFlags", &l.typeFlags, [...]int64{168, 168, 168, 168, 168, 168, 184}, [...]int64{392, 440, 440}},
		{"typeBasicSize", &l.typeBasicSize, [...]int64{none, none, none, none, 32, 32, 48}, private},
		{"typeDict", &l.typeDict, [...]int64{264, 264, none, none, none, none, none}, private},
		{"typeDictOffset", &l.typeDictOffset, [...]int64{288, 288, none, none, none, none, none}, private},
		{"typeSharedKeys", &l.typeSharedKeys, [...]int64{none, none, 872, 880, 880, 880, 896}, private},
		{"dictKeys", &l.dictKeys, [...]int64{32, 32, 32, 32, 32, 32, 48}, [...]int64{456, 536, 536}},
		{"dictValues", &l.dictValues, [...]int64{40, 40, 40, 40, 40, 40, 56}, [...]int64{464, 544, 544}},
		{"keysIndexBytes", &l.keysIndexBytes, [...]int64{none, none, 9, 9, 9, 9, 9}, private},
		{"keysKind", &l.keysKind, [...]int64{none, none, 10, 10, 10, 10, 10}, private},
		{"keysCount", &l.keysCount, [...]int64{none, none, 24, 24, 24, 24, 24}, private},
		{"keysIndex", &l.keysIndex, [...]int64{none, none, 32, 32, 32, 32, 32}, private},
		{"valuesData", &l.valuesData, [...]int64{none, none, 0, 0, 8, 8, 8}, private},
		{"valuesAreValid", &l.valuesAreValid, [...]int64{none, none, none, none, 3, 3, 3}, private},
		{"functionCode", &l.functionCode, [...]int64{16, 48, none, none, none, none, none}, private},
		{"functionGlobals", &l.functionGlobals, [...]int64{24, 16, none, none, none, none, none}, private},
		{"functionClosure", &l.functionClosure, [...]int64{48, 72, none, none, none, none, none}, private},
		{"functionName", &l.functionName, [...]int64{104, 40, none, none, none, none, none}, private},
	}
}

// column returns that of the layout's version among all, and among those that publish, where it may be negative.
func (l *layout) column() (all, publishing int) {
	all = l.minor - oldestMinor
	if l.isFreeThreaded {
		all++
	}
	return all, all - (firstToPublish - oldestMinor)
}

func has(file *elf.File, symbol string) bool {
	_, found := file.LookupSymbol(symbol)
	return found
}

func variable(file *elf.File, name string) []byte {
	symbol, found := file.LookupSymbol(name)
	if !found {
		return nil
	}
	return file.BytesAt(symbol.Value)
}

// versionOf goes by the newest function of an old version, since those hold their number only as text.
func versionOf(file *elf.File) (major, minor int) {
	if number := vm.WordAt(variable(file, "Py_Version"), 0); number != 0 {
		return int(number >> 24 & 0xff), int(number >> 16 & 0xff)
	}
	for i, symbol := range []string{"PyIter_Send", "PyFrame_GetBack", "Py_BytesMain", "PyContext_New", "PyOS_FSPath", "PyModuleDef_Init"} {
		if has(file, symbol) {
			return 3, 10 - i
		}
	}
	return 2, 7
}

func layoutOf(file *elf.File) (*layout, error) {
	const freeThreadedFlag = 16 // in _Py_DebugOffsets
	major, minor := versionOf(file)
	published := variable(file, "_PyRuntime")
	l := &layout{minor: minor, isFreeThreaded: minor >= firstToPublish && vm.WordAt(published, freeThreadedFlag) != 0}
	switch {
	case major != 3 || minor < oldestMinor || minor > newestMinor:
		return nil, fmt.Errorf("this is Python %d.%d, and only 3.%d to 3.%d are read", major, minor, oldestMinor, newestMinor)
	case l.isFreeThreaded && minor != newestMinor:
		return nil, fmt.Errorf("this is Python 3.%d without the GIL, of which only 3.%d is read", minor, newestMinor)
	case file.WordSize != word:
		return nil, fmt.Errorf("this Python 3.%d is a 32-bit build", minor)
	case minor < firstToPublish && has(file, "_Py_ForgetReference"):
		return nil, fmt.Errorf("this Python 3.%d was built with Py_TRACE_REFS", minor)
	}
	all, publishing := l.column()
	for _, f := range l.fields() {
		*f.offset = f.offsets[all]
	}
	if publishing >= 0 {
		if err := l.adopt(published, publishing); err != nil {
			return nil, fmt.Errorf("this Python 3.%d %w", minor, err)
		}
	}
	return l, nil
}

// adopt takes the offsets that a build publishes.
func (l *layout) adopt(published []byte, column int) error {
	const farthest = 1 << 20
	if !bytes.HasPrefix(published, []byte("xdebugpy")) {
		return errors.New("has no _Py_DebugOffsets")
	}
	usual := *l
	for _, f := range l.fields() {
		if f.published[column] != none {
			*f.offset = int64(min(vm.WordAt(published, uint64(f.published[column])), farthest))
		}
	}
	// These hold fields that are not published, and a plan copies them whole.
	sizes := func(l *layout) [4]int {
		return [...]int{int(l.codeEnd), l.frameSize(), l.stringHeaderSize(), l.stateSize()}
	}
	if sizes(l) != sizes(&usual) {
		return errors.New("has a layout of its own")
	}
	return nil
}

// frameSize covers all that a plan needs of a frame.
func (l *layout) frameSize() int {
	return int(max(l.frameCaller, l.frameCode, l.frameInstruction, l.frameOwner, l.frameCopy, l.frameProgress)/word+1) * word
}

// stringHeaderSize counts from the length.
func (l *layout) stringHeaderSize() int { return int(l.stringState + word - l.stringLength) }

// The owners of a frame. The last and any after it mark an entry frame.
const (
	ownedByGenerator = 1
	ownedByLoop      = 3
)

// From 3.14 the low bits of a frame's references are tags.
const referenceBits = ^uint64(3)

// The flags of a code object.
const (
	isFunction = 1                   // and not a module or a class's body
	canYield   = 0x20 | 0x80 | 0x200 // a generator, a coroutine, or both
)
