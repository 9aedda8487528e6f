// Package hotspot unwinds and names the code of OpenJDK's HotSpot VM from outside, for JDK 17, 21
// and 25 on x86-64. docs/runtimes.md describes the limits.
//
// The JVM exports tables that give the offsets of its own structures; versions.go has what they
// leave out. The code cache maps an address to a blob: a compiled method, the interpreter, or a
// stub. At a safepoint a compiled frame has its declared size. Anywhere else the blob's
// instructions say where the return address is.
//
// Code is freed and classes are unloaded, so everything is named during the walk, and what has
// been read is checked again in each epoch in which it is used.
package hotspot

import (
	"debug/elf"
	"fmt"
	"path"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const (
	// maxDelay bounds how much is lost when the JVM exits, and how old a sample's code can be.
	maxDelay = 20 * time.Millisecond
	// An epoch ends after this long, or with a garbage collection, which is when classes go.
	epochLength  = uint64(100 * time.Millisecond)
	pollInterval = uint64(2 * time.Millisecond)
)

// IsLibrary reports whether a path is that of the library which holds the JVM.
func IsLibrary(name string) bool {
	return path.Base(capture.TrimDeleted(name)) == "libjvm.so"
}

// Detect is a vm.Detector.
func Detect(target *vm.Target, mapped vm.Mapped) vm.Reader {
	if mapped.File == nil || target.Memory == nil || !IsLibrary(mapped.Path) {
		return nil
	}
	found := findExports(mapped.File, mapped.Bias)
	if found["Structs"] == 0 { // another make of JVM
		return nil
	}
	r := newReader(target, found)
	if symbol, ok := mapped.File.LookupSymbol(stubListSymbol); ok {
		r.stubs.list = symbol.Value + mapped.Bias
	}
	return r
}

type reader struct {
	target  *vm.Target
	mem     memory
	exports exports
	// layout is nil until the JVM has set itself up, and stays so if it is refused.
	layout  *layout
	refused bool
	triedAt uint64

	heaps []codeHeap
	blobs map[uint64]*blob // by the address of the header
	sites map[uint64]*blob // by the addresses that walks have asked for
	// serial numbers each blob that is read. In the module, a blob's code starts at serial<<32.
	serial uint64
	names  *names
	module *stack.Module

	epoch                uint64
	epochStart, polledAt uint64
	collections          uint64
	methods              map[uint64]*method
	classes              map[uint64]*class // by constant pool
	loaded               []*nmethod        // those whose tables are held
	loadedBytes          int
	stubs                stubList
	rules                map[ruleKey]*unwind.Rule
	checkedNonSafepoints bool
}

func newReader(target *vm.Target, found exports) *reader {
	r := &reader{
		target: target, mem: memory{vm.Memory{ReaderAt: target.Memory}}, exports: found, names: newNames(),
		blobs: map[uint64]*blob{}, sites: map[uint64]*blob{}, methods: map[uint64]*method{}, classes: map[uint64]*class{},
		rules: map[ruleKey]*unwind.Rule{},
	}
	r.module = &stack.Module{Path: "[jvm]", Symbols: r.names}
	return r
}

// Claims implements vm.Reader: all of the JVM's generated code is in anonymous memory.
func (*reader) Claims() (start, end uint64) { return 0, 0 }

// MaxDelay implements vm.Reader.
func (*reader) MaxDelay() time.Duration { return maxDelay }

// Lookup implements vm.Reader.
func (r *reader) Lookup(addr, time uint64, _ codemap.Range[*unwind.Code]) (codemap.Range[*unwind.Code], bool) {
	if r.layout == nil && !r.start(time) {
		return codemap.Range[*unwind.Code]{}, false
	}
	r.advance(time)
	b := r.sites[addr]
	if b == nil || b.checked != r.epoch {
		if b = r.blobAt(addr, b); b == nil {
			return codemap.Range[*unwind.Code]{}, false
		}
	}
	return b.Range, true
}

// start reads the JVM's tables. The library is mapped long before they are filled in, but they are
// by the time that generated code runs.
func (r *reader) start(time uint64) bool {
	if r.refused || r.triedAt != 0 && time < r.triedAt+epochLength {
		return false
	}
	r.triedAt = max(time, 1)
	s := readStructs(&r.mem, r.exports)
	release := r.mem.get(0, s.field("Abstract_VM_Version::_vm_major_version"))
	if release == 0 {
		return false
	}
	v := versions[release]
	if v == nil || r.target.CPU.Machine() != elf.EM_X86_64 {
		return r.refuse(fmt.Sprintf("JDK %d on %s is not one that truestack reads (17, 21 and 25 on x86-64)", release, r.target.CPU.Name()))
	}
	l := newLayout(s, v)
	if s.missing != "" {
		return r.refuse(fmt.Sprintf("this build of JDK %d does not export %s", release, s.missing))
	}
	if r.heaps = readHeaps(&r.mem, l); len(r.heaps) > 0 {
		r.layout = l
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
	fresh := newReader(r.target, r.exports)
	fresh.layout, fresh.heaps, fresh.stubs.list, fresh.checkedNonSafepoints = r.layout, r.heaps, r.stubs.list, r.checkedNonSafepoints
	*r = *fresh
}

// advance starts a new epoch if one is due.
func (r *reader) advance(time uint64) {
	if r.epoch != 0 && time < r.polledAt+pollInterval {
		return
	}
	const maxPlaces = 1 << 19
	if len(r.names.atAddress)+len(r.names.places) > maxPlaces {
		r.forget()
	}
	r.polledAt = time
	collections := r.mem.get(r.mem.get(0, r.layout.javaHeap), r.layout.collections)
	if r.epoch == 0 || collections != r.collections || time >= r.epochStart+epochLength {
		r.epoch, r.epochStart, r.collections = r.epoch+1, time, collections
	}
}
