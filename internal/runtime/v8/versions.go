package v8

// A version is the layouts that differ between releases of V8. Offsets are from the start of an object.
type version struct {
	// Code, which describes a piece of generated code. For baseline code, deoptData holds the
	// bytecode and positions the table of its offsets.
	deoptData, positions, flags, instructionSize uint64
	baselineKind                                 uint32 // Maglev and TurboFan follow it
	// Indexes in the deoptimization data.
	literals, outermost, inlinings uint64
	wrapsShared                    bool // the outermost function is behind a SharedFunctionInfoWrapper
	// For Maglev: where its table of calls has their number, how many operands each operation of a
	// translation has, and the first of the two operations that begin one.
	safepointCount uint64
	operands       string
	beginOperation uint8

	shared            uint64 // in a JSFunction
	scopeInfo, script uint64 // in a SharedFunctionInfo
	literalID         uint64
	bytecodePositions uint64 // in a BytecodeArray
	bytecodes         uint64

	pageToHeap    []int64 // the fields that lead from the start of a page to its Heap
	collectorHeap uint64  // in a MarkCompactCollector, of the pointer back to its Heap

	// In a ScopeInfo. Where startsFirst holds, the source range comes before the parts that vary.
	flagsShift  uint8
	startsFirst bool

	builtinID    int64 // in a SharedFunctionInfo
	reactionNext int64 // in a PromiseReaction; its two handlers and its promise follow
	// In a WasmCode, the pointer to its tables and its function's index; and the size of a record of an inlined call.
	wasmTables, wasmIndex, wasmInlining uint64

	testedOnArm64 bool
}

// versions is keyed by V8's major and minor version. They are those of Node 20, 22 and 24.
var versions = map[[2]uint32]*version{
	{11, 3}: {
		deoptData: 16, positions: 24, flags: 48, instructionSize: 56, baselineKind: 11, literals: 2, outermost: 6, inlinings: 7,
		shared: 24, scopeInfo: 16, script: 32, bytecodePositions: 32, bytecodes: 54, flagsShift: 32,
		literalID: 52, pageToHeap: []int64{16}, collectorHeap: 32, testedOnArm64: true,
		builtinID: 8, reactionNext: 8, wasmTables: 16, wasmIndex: 44, wasmInlining: 12,
	},
	{12, 4}: {
		deoptData: 8, positions: 16, flags: 48, instructionSize: 52, baselineKind: 10, literals: 2, outermost: 6, inlinings: 7,
		shared: 32, scopeInfo: 16, script: 32, bytecodePositions: 24, bytecodes: 64, flagsShift: 32,
		literalID: 52, pageToHeap: []int64{8, 24},
		operands: "5333213432103311111111111111111101111121", beginOperation: 12,
		builtinID: 8, reactionNext: 16, wasmTables: 16, wasmIndex: 44, wasmInlining: 13,
	},
	{13, 6}: {
		deoptData: 8, positions: 16, flags: 52, instructionSize: 56, baselineKind: 10, literals: 3, outermost: 7, inlinings: 8,
		shared: 32, scopeInfo: 24, script: 40, bytecodePositions: 24, bytecodes: 64, startsFirst: true,
		literalID: 60, pageToHeap: []int64{8, 64}, wrapsShared: true,
		safepointCount: 4, operands: "643321343331003311101111111111111111101111121", beginOperation: 14,
		builtinID: 16, reactionNext: 16, wasmTables: 24, wasmIndex: 56, wasmInlining: 13,
	},
}

// The rest holds in all of those versions, on both CPUs, without pointer compression.
const (
	word         = 8
	pointerTag   = 1
	weakBit      = 2
	heapPageMask = ^uint64(256<<10 - 1)

	// Slots of a JavaScript frame, from its frame pointer. Other frames have an even number for a context.
	contextSlot, functionSlot, bytecodeSlot, offsetSlot = -1 * word, -2 * word, -4 * word, -5 * word

	mapType                = 12
	arrayLength, arrayData = 8, 16
	streamCode             = 8      // in an InstructionStream, which holds the instructions
	codeStream, codeStart  = 32, 40 // in a Code
	codeSize               = 72     // as much of a Code as is of interest
	kindMask, regExpKind   = 15, 3
	functionData           = 8 // of a SharedFunctionInfo
	wrapped                = 8 // in a SharedFunctionInfoWrapper, or an InterpreterData

	scriptSource, scriptName, scriptFirstLine, scriptID = 8, 16, 24, 64
	scriptFunctions                                     = 88
	scriptURL, scriptMapURL                             = 112, 120

	scopeFlags, scopeLocals, scopeRest = 8, 24, 32
	maxInlineLocals                    = 75 // more have their names in one table
	hasClassVariable, hasName          = 1 << 10, 3 << 12
	hasInferredName                    = 1 << 14

	stringLength, stringData                       = 12, 16
	firstNonString, stringForm, oneByte, uncached  = 128, 7, 8, 16
	sequential, cons, external, sliced, thinString = 0, 1, 2, 3, 5
)

// The functions under which everything is garbage collection, by the start of their linkage names.
var collectors = []string{
	"_ZN2v88internal4Heap14CollectGarbageE",
	"_ZN2v88internal18IncrementalMarking4StepE",
	"_ZN2v88internal18ScavengerCollector7JobTask3RunE",
	"_ZN2v88internal17ConcurrentMarking8RunMajorE",
}
