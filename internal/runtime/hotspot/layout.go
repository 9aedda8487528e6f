package hotspot

// A layout is a version's facts joined with the offsets that one JVM exports.
type layout struct {
	byteBias uint32

	heap struct {
		all, count, elements         field
		memory, segmentMap, low, end field
		segmentShift, blockUsed      field
		blockSize                    uint64
	}
	blob struct {
		name, frameSize, frameComplete field
		codeBegin, codeEnd             formula
	}
	nmethod struct {
		size                                   uint64
		compileID, originalPC                  field
		method, entry, verifiedEntry, osrEntry formula
		stubs, exceptionHandler                formula
		deoptHandler, deoptMHHandler           formula
		pcs, scopes, metadata                  [2]formula
	}
	pcDesc struct {
		size      uint64
		pc, scope field
	}
	method struct {
		size             uint64
		constant, access field
		flags            field // only in JDK 17
	}
	constMethod struct {
		size, hasLineTable                 uint64
		pool, words, flags, codeSize, name field
	}
	pool struct {
		size               uint64
		holder, sourceFile field
	}
	class struct {
		name, loaderData          field
		loader, loaderName, alone field // of that data
	}
	symbolLength, symbolBody field
	codelet                  struct {
		queue, buffer, end field
		size, description  field
		headerSize         uint64
	}
	flag struct {
		size                    uint64
		all, count, name, value field
	}
	thread struct {
		all, count, elements                   field
		object, stackBase, stackSize, osThread field
		state, pendingMonitor, waitingMonitor  field
		pthread                                field // of its OSThread
	}
	callStubReturn, javaHeap, collections field
}

const javaHeapField, collectionsField = "Universe::_collectedHeap", "CollectedHeap::_total_collections"

func newLayout(s *structs, v *version) *layout {
	l := &layout{byteBias: v.byteBias}

	h := &l.heap
	h.all, h.count, h.elements = s.field("CodeCache::_heaps"), s.field("GrowableArrayBase::_len"), s.field("GrowableArray<int>::_data")
	h.memory, h.segmentMap = s.field("CodeHeap::_memory"), s.field("CodeHeap::_segmap")
	h.low, h.end = s.field("VirtualSpace::_low_boundary"), s.field("VirtualSpace::_high_boundary")
	h.segmentShift = s.field("CodeHeap::_log2_segment_size")
	h.blockUsed, h.blockSize = s.field("HeapBlock::Header::_used"), s.size("HeapBlock")

	b := &l.blob
	b.name, b.frameSize = s.field("CodeBlob::_name"), s.field("CodeBlob::_frame_size")
	b.frameComplete = s.field("CodeBlob::_frame_complete_offset")
	b.codeBegin, b.codeEnd = s.formula(v.codeBegin), s.formula(v.codeEnd)

	n := &l.nmethod
	n.size, n.compileID, n.originalPC = s.size("nmethod"), s.field("nmethod::_compile_id"), s.field("nmethod::_orig_pc_offset")
	n.method, n.stubs = s.formula(v.method), s.formula(v.stubsBegin)
	n.exceptionHandler = s.formula(v.exceptionHandler)
	n.entry, n.verifiedEntry, n.osrEntry = s.formula(v.entry), s.formula(v.verifiedEntry), s.formula(v.osrEntry)
	n.deoptHandler, n.deoptMHHandler = s.formula(v.deoptHandler), s.formula(v.deoptMHHandler)
	n.pcs = [2]formula{s.formula(v.pcsBegin), s.formula(v.pcsEnd)}
	n.scopes = [2]formula{s.formula(v.scopesBegin), s.formula(v.scopesEnd)}
	n.metadata = [2]formula{s.formula(v.metadataBegin), s.formula(v.metadataEnd)}

	l.pcDesc.size, l.pcDesc.pc, l.pcDesc.scope = s.size("PcDesc"), s.field("PcDesc::_pc_offset"), s.field("PcDesc::_scope_decode_offset")
	l.method.size, l.method.constant, l.method.access = s.size("Method"), s.field("Method::_constMethod"), s.field("Method::_access_flags")

	l.method.flags = s.fields["Method::_flags"]

	c := &l.constMethod
	c.size, c.words = s.size("ConstMethod"), s.field("ConstMethod::_constMethod_size")
	c.pool, c.codeSize, c.name = s.field("ConstMethod::_constants"), s.field("ConstMethod::_code_size"), s.field("ConstMethod::_name_index")
	c.flags, c.hasLineTable = s.field(v.methodFlags), need(s, s.constants, v.hasLineTable)

	l.pool.size, l.pool.holder = s.size("ConstantPool"), s.field("ConstantPool::_pool_holder")
	l.pool.sourceFile = s.field("ConstantPool::_source_file_name_index")
	k := &l.class
	k.name, k.loaderData = s.field("Klass::_name"), s.field("Klass::_class_loader_data")
	k.loader, k.alone = s.field("ClassLoaderData::_class_loader"), s.field("ClassLoaderData::_has_class_mirror_holder")
	k.loaderName = field{offset: s.field("ClassLoaderData::_next").offset + v.loaderNameAfterNext, size: wordSize}
	l.symbolLength, l.symbolBody = s.field("Symbol::_length"), s.field("Symbol::_body")

	i := &l.codelet
	i.queue, i.buffer, i.end = s.field("AbstractInterpreter::_code"), s.field("StubQueue::_stub_buffer"), s.field("StubQueue::_queue_end")
	i.size, i.description = s.field("InterpreterCodelet::_size"), s.field("InterpreterCodelet::_description")
	i.headerSize = s.size("InterpreterCodelet")

	f := &l.flag
	f.size, f.all, f.count = s.size("JVMFlag"), s.field("JVMFlag::flags"), s.field("JVMFlag::numFlags")
	f.name, f.value = s.field("JVMFlag::_name"), s.field("JVMFlag::_addr")

	t := &l.thread
	t.all, t.count, t.elements = s.field("ThreadsSMRSupport::_java_thread_list"), s.field("ThreadsList::_length"), s.field("ThreadsList::_threads")
	t.count.size = 4
	t.object, t.osThread, t.pthread = s.field("JavaThread::_threadObj"), s.field(v.osThread), s.field("OSThread::_pthread_id")
	t.stackBase, t.stackSize, t.state = s.field("JavaThread::_stack_base"), s.field("JavaThread::_stack_size"), s.field("JavaThread::_thread_state")
	t.pendingMonitor, t.waitingMonitor = s.field("JavaThread::_current_pending_monitor"), s.field("JavaThread::_current_waiting_monitor")

	l.callStubReturn = s.field("StubRoutines::_call_stub_return_address")
	l.javaHeap, l.collections = s.field(javaHeapField), s.field(collectionsField)
	return l
}
