// Package hotspot unwinds and names the code of OpenJDK's HotSpot VM from outside, for JDK 17, 21
// and 25 on x86-64 and arm64. docs/runtimes.md describes the limits.
//
// The JVM exports tables that give the offsets of its own structures; versions.go has what they
// leave out. The code cache maps an address to a blob: a compiled method, the interpreter, or a
// stub. At a safepoint a compiled frame has its declared size. Anywhere else the blob's
// instructions say where the return address is.
//
// Code is freed and classes are unloaded, so everything is named during the walk. reuse.go says
// when what has been read counts for a sample.
package hotspot

import (
	"fmt"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Runtime is the vm.Runtime of HotSpot.
type Runtime struct{}

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "the JVM" }

type library struct{}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	const smallestJVM = 4 << 20
	if file.Generated || len(file.ELF.Data) < smallestJVM {
		return nil, nil
	}
	for range file.ELF.Exported(exportPrefix + "Structs") {
		return library{}, nil
	}
	return nil, nil
}

func (library) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil {
		return nil
	}
	if target.Launched {
		target.Warn(errTurnedOn)
	}
	found := findExports(mapped.File, mapped.Bias)
	r := newReader(target, found)
	if symbol, ok := mapped.File.CachedSymbol(stubListSymbol); ok {
		r.stubs.list = symbol.Value + mapped.Bias
	}
	r.statics = map[string]uint64{}
	for _, name := range staticSymbols {
		if symbol, ok := mapped.File.CachedSymbol(name); ok {
			r.statics[name] = symbol.Value + mapped.Bias
		}
	}
	find := func(c *counter, name string, first uint64) {
		if symbol, ok := mapped.File.CachedSymbol(name); ok {
			*c = counterAt(field{offset: symbol.Value + mapped.Bias, size: wordSize})
			c.first = first
		}
	}
	find(&r.classFrees, classFreesSymbol, 0)
	find(&r.redefinitions, redefinitionsSymbol, 0)
	find(&r.codeSweeps, sweeperSymbol, 0)
	r.hasSweeper = r.codeSweeps.found
	find(&r.codeSweeps, codeEpochSymbol, firstCodeEpoch)
	if !r.classFrees.found { // then it is the only counter, and is needed before the first sample
		s := readStructs(&r.mem, found)
		r.findCollections(s.field(javaHeapField), s.field(collectionsField))
	}
	r.calmSince = clock.Now()
	r.Watch() // in a JVM that has been running, no sample before the first poll can be named
	return r
}

type reader struct {
	target  *vm.Target
	mem     memory
	exports exports
	// layout is nil until the JVM has set itself up, and stays so if it is refused.
	layout *layout
	// These are set with layout.
	frames  *frames
	version *version
	structs *structs

	statics map[string]uint64 // the addresses of the staticSymbols that the library has
	refused bool
	triedAt uint64

	heaps []codeHeap
	// interpreter is nil until it is first seen. It stays for the life of the JVM.
	interpreter *blob
	// serial numbers each blob that is read. In the module, a blob's code starts at serial<<32.
	serial uint64
	names  *names
	module *stack.Module

	// unsure stands for code that may have been replaced since the sample.
	unsure *unwind.Code

	watch
	methods              map[uint64]*method
	owners               map[uint64]*poolOwner // by constant pool
	loaded               []*nmethod            // those whose tables are held
	loadedBytes          int
	nearby               [nearbyCode]byte
	stubs                stubList
	checkedNonSafepoints bool

	threadList
	objects                           *objects
	continuations                     *continuations
	soughtObjects, lacksContinuations bool
	isYielding                        unwind.Local[bool]
}

var _ interface {
	vm.Code
	vm.Planner
	vm.ThreadNamer
	vm.TaskWalker
	vm.Locks
} = (*reader)(nil)

func newReader(target *vm.Target, found exports) *reader {
	r := &reader{
		target: target, mem: memory{vm.Memory{ReaderAt: target.Memory}}, exports: found, names: newNames(),
		methods: map[uint64]*method{}, owners: map[uint64]*poolOwner{},
	}
	r.module = &stack.Module{Path: "[jvm]", Symbols: r.names}
	r.unsure = unwind.NewCode(r.module, &blobRules{describer: unsureCode{r.names}, names: r.names})
	return r
}

// Claims implements vm.Code: all of the JVM's generated code is in anonymous memory.
func (*reader) Claims() vm.Span { return vm.Span{} }

// Lookup implements vm.Code.
func (r *reader) Lookup(addr, time uint64, _ vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	if r.layout == nil && !r.start(time) {
		return codemap.Range[*unwind.Code]{}, false
	}
	r.advance(time)
	b, sure := r.blobAt(addr)
	switch {
	case !sure:
		r.hurry()
		return codemap.Range[*unwind.Code]{Start: addr, End: addr + 1, Bias: addr, Code: r.unsure}, true
	case b == nil:
		return codemap.Range[*unwind.Code]{}, false
	case b.lacksNames && b.numberedAt < r.polledAt:
		r.number(b)
	}
	return b.Range, true
}

// start reads the JVM's tables. The library is mapped long before they are filled in, but they are
// by the time that generated code runs.
func (r *reader) start(sampledAt uint64) bool {
	const retryAfter = uint64(100 * time.Millisecond)
	if r.refused || r.triedAt != 0 && sampledAt < r.triedAt+retryAfter {
		return false
	}
	r.triedAt = max(sampledAt, 1)
	s := readStructs(&r.mem, r.exports)
	release := r.mem.get(0, s.field("Abstract_VM_Version::_vm_major_version"))
	if release == 0 {
		return false
	}
	v, newDialect := versions[release], dialects[r.target.CPU.Machine()]
	if v == nil || newDialect == nil {
		return r.refuse(fmt.Sprintf("JDK %d on %s is not one that truestack reads (17, 21 and 25 on x86-64 and arm64)", release, r.target.CPU.Name()))
	}
	l := newLayout(s, v)
	if s.missing != "" {
		return r.refuse(fmt.Sprintf("this build of JDK %d does not export %s", release, s.missing))
	}
	r.heaps = readHeaps(&r.mem, l)
	if len(r.heaps) > 0 {
		r.layout = l
		r.version = v
		r.structs = s
		r.frames = newFrames(r.target.CPU, newDialect(release))
		r.checkCounters()
		r.findContinuations()
	}
	return r.layout != nil
}

func (r *reader) refuse(why string) bool {
	r.refused = true
	r.target.Warn(fmt.Errorf("%s, so Java frames have only the names that a jitdump file or a perf map gives (jcmd PID Compiler.perfmap)", why))
	return false
}

// forget starts another module of names, so that the last can be freed once no profile refers to it.
func (r *reader) forget() {
	for _, heap := range r.heaps {
		clear(heap.latest)
	}
	fresh := newReader(r.target, r.exports)
	fresh.layout, fresh.heaps, fresh.stubs.list, fresh.checkedNonSafepoints = r.layout, r.heaps, r.stubs.list, r.checkedNonSafepoints
	fresh.frames, fresh.version, fresh.structs, fresh.statics = r.frames, r.version, r.structs, r.statics
	fresh.objects, fresh.soughtObjects = r.objects, r.soughtObjects
	fresh.continuations, fresh.lacksContinuations = r.continuations, r.lacksContinuations
	fresh.watch = r.watch
	*r = *fresh
}

// advance makes sure that the counters have been read since a sample. One with no time is of the present.
func (r *reader) advance(time uint64) {
	if !r.collections.found {
		r.findCollections(r.layout.javaHeap, r.layout.collections)
		r.Watch()
	}
	timeless := time == 0 || time == codemap.Now
	r.standsStill = timeless || r.cannotChange()
	if timeless {
		time = clock.Now()
	}
	if r.target.PID == 0 { // nothing changes in a core file
		time = r.polledAt
	}
	const maxPlaces = 1 << 19
	if time > r.polledAt && len(r.names.atAddress)+len(r.names.places) > maxPlaces {
		r.forget()
	}
	if time > r.polledAt && !r.ended {
		r.Watch()
	}
	r.sampledAt = time
}

// cannotChange holds for a core file and for a process that is halted.
func (r *reader) cannotChange() bool { return r.target.PID == 0 || r.target.StandsStill }
