package hotspot

// A sum gives a value by adding up fields of one structure, which are named as HotSpot exports them.
type sum []string

// self stands in a sum for the address of the structure.
const self = "this"

// A version is what differs between releases, and what the exported tables do not say.
type version struct {
	// From the header of any blob of code.
	codeBegin, codeEnd sum
	// From that of a compiled method. The first three are its entries.
	entry, verifiedEntry, osrEntry sum
	method                         sum
	stubsBegin, exceptionHandler   sum
	deoptHandler, deoptMHHandler   sum
	pcsBegin, pcsEnd               sum
	scopesBegin, scopesEnd         sum
	metadataBegin, metadataEnd     sum

	methodFlags, hasLineTable string
	// loaderNameAfterNext is how far ClassLoaderData::_name_and_id lies beyond _next.
	loaderNameAfterNext uint64
	// byteBias is added to each byte of a compressed number, so that none is zero.
	byteBias uint32

	// hiddenBit marks a method that Java's traces leave out. It is in methodFlags, or in JDK 17 in Method::_flags.
	hiddenBit                     uint64
	fieldTable, isCollecting      string
	narrowPointers, narrowClasses string // start the names of their base and shift
	osThread                      string
	// preempts says that a virtual thread is frozen while it waits for a monitor.
	preempts bool
}

var jdk17 = version{
	codeBegin:        sum{"CodeBlob::_code_begin"},
	codeEnd:          sum{"CodeBlob::_code_end"},
	entry:            sum{"nmethod::_entry_point"},
	verifiedEntry:    sum{"nmethod::_verified_entry_point"},
	osrEntry:         sum{"nmethod::_osr_entry_point"},
	method:           sum{"CompiledMethod::_method"},
	stubsBegin:       sum{self, "nmethod::_stub_offset"},
	exceptionHandler: sum{self, "nmethod::_exception_offset"},
	deoptHandler:     sum{"CompiledMethod::_deopt_handler_begin"},
	deoptMHHandler:   sum{"CompiledMethod::_deopt_mh_handler_begin"},
	pcsBegin:         sum{self, "nmethod::_scopes_pcs_offset"},
	pcsEnd:           sum{self, "nmethod::_dependencies_offset"},
	scopesBegin:      sum{"CompiledMethod::_scopes_data_begin"},
	scopesEnd:        sum{self, "nmethod::_scopes_pcs_offset"},
	metadataBegin:    sum{self, "nmethod::_metadata_offset"},
	metadataEnd:      sum{"CompiledMethod::_scopes_data_begin"},
	methodFlags:      "ConstMethod::_flags",
	hasLineTable:     "ConstMethod::_has_linenumber_table",

	loaderNameAfterNext: 3 * wordSize,

	hiddenBit:      1 << 3,
	fieldTable:     "InstanceKlass::_fields",
	isCollecting:   "CollectedHeap::_is_gc_active",
	narrowPointers: "CompressedOops::_narrow_oop.",
	narrowClasses:  "CompressedKlassPointers::_narrow_klass.",
	osThread:       "JavaThread::_osthread",
}

var jdk21 = func() version {
	v := jdk17
	v.methodFlags, v.hasLineTable = "ConstMethod::_flags._flags", "ConstMethodFlags::_misc_has_linenumber_table"
	v.byteBias, v.loaderNameAfterNext = 1, 4*wordSize
	v.hiddenBit = 1 << 12
	v.fieldTable = "InstanceKlass::_fieldinfo_stream"
	v.isCollecting = "CollectedHeap::_is_stw_gc_active"
	return v
}()

// Here the debug data has left the code cache, and addresses have become offsets.
var jdk25 = func() version {
	v := jdk21
	v.codeBegin = sum{self, "CodeBlob::_code_offset"}
	v.codeEnd = sum{self, "CodeBlob::_data_offset"}
	v.entry = sum{self, "CodeBlob::_code_offset", "nmethod::_entry_offset"}
	v.verifiedEntry = sum{self, "CodeBlob::_code_offset", "nmethod::_verified_entry_offset"}
	v.method = sum{"nmethod::_method"}
	v.deoptHandler = sum{self, "nmethod::_deopt_handler_offset"}
	v.deoptMHHandler = sum{self, "nmethod::_deopt_mh_handler_offset"}
	v.pcsBegin = sum{"nmethod::_immutable_data", "nmethod::_scopes_pcs_offset"}
	v.pcsEnd = sum{"nmethod::_immutable_data", "nmethod::_scopes_data_offset"}
	v.scopesBegin = v.pcsEnd
	v.scopesEnd = sum{"nmethod::_immutable_data", "nmethod::_immutable_data_size"}
	v.metadataBegin = sum{"CodeBlob::_mutable_data", "CodeBlob::_relocation_size"}
	v.metadataEnd = sum{"CodeBlob::_mutable_data", "CodeBlob::_mutable_data_size"}
	v.narrowPointers = "CompressedOops::"
	v.narrowClasses = "CompressedKlassPointers::"
	v.osThread = "Thread::_osthread"
	v.preempts = true
	return v
}()

// versions is keyed by the feature release.
var versions = map[uint64]*version{17: &jdk17, 21: &jdk21, 25: &jdk25}

// The rest holds in all of those versions. A [dialect] has what differs between CPUs.
const (
	wordSize = 8

	// Slots of an interpreted frame, from its frame pointer.
	senderSPSlot = -1 * wordSize
	methodSlot   = -3 * wordSize

	// The list of stubs is in the symbol table alone. These are fields of a StubCodeDesc.
	stubListSymbol                                 = "_ZN12StubCodeDesc5_listE"
	stubNextAt, stubNameAt, stubBeginAt, stubEndAt = 0, 16, 24, 32

	// So are these counters.
	classFreesSymbol    = "_ZN9metaspace13InternalStats32_num_chunks_returned_to_freelistE"
	redefinitionsSymbol = "_ZN11JvmtiExport19_redefinition_countE"
	sweeperSymbol       = "_ZN14NMethodSweeper11_traversalsE" // JDK 17
	codeEpochSymbol     = "_ZN9CodeCache9_gc_epochE"          // later ones
	firstCodeEpoch      = 2

	accessNative = 0x100
	freeSegment  = 0xff
)

// The variables that lead to virtual threads, and through ZGC's pointers. Only the symbol table has them.
const (
	barrierSymbol     = "_ZN12StubRoutines19_cont_returnBarrierE"
	entryReturnSymbol = "_ZN17ContinuationEntry10_return_pcE"
	tailSymbol        = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE"
	mountedSymbol     = "_ZN28jdk_internal_vm_Continuation15_mounted_offsetE"
	chunkStackSymbol  = "_ZN23InstanceStackChunkKlass16_offset_of_stackE"
	chunkParentSymbol = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE"
	chunkTopSymbol    = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE"
	chunkBottomSymbol = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE"
	youngSymbol       = "_ZN11ZGeneration6_youngE"
	oldSymbol         = "_ZN11ZGeneration4_oldE"
	youngMaskSymbol   = "ZPointerRemappedYoungMask"
	oldMaskSymbol     = "ZPointerRemappedOldMask"
)

var staticSymbols = []string{
	barrierSymbol, entryReturnSymbol, tailSymbol, mountedSymbol, chunkStackSymbol, chunkParentSymbol, chunkTopSymbol,
	chunkBottomSymbol, youngSymbol, oldSymbol, youngMaskSymbol, oldMaskSymbol,
}
