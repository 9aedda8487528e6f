// Package v8 unwinds and names JavaScript from outside, for Node 20, 22 and 24 on x86-64 and arm64.
// docs/runtimes.md describes the limits, and versions.go has the layouts.
//
// V8 links all its frames by the frame pointer, so a walk needs to know only whether the innermost
// one is built; package flow reads that from the instructions. Builtins, which include the interpreter,
// are part of V8's file. Compiled functions are objects in its heap, and are found from the pc.
//
// # Names
//
// A name is too deep in the heap for a plan to copy: optimized code leads to its inlined functions only
// through tables of any size, and to itself only by a search. So names are read after the sample, and
// the plan copies what proves them: each frame's SharedFunctionInfo, and the heap's epoch (epoch.go).
// A name counts if it was read in the sample's epoch, or if its object was the same before the sample
// and after it. late.go has the rule for samples with no epoch.
package v8

import (
	"fmt"
	"math"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

type codeRange = codemap.Range[*unwind.Code]

type reader struct {
	*build
	heap
	target *vm.Target
	// file is that which holds V8. Its builtins may be mapped a second time, near the heap's code.
	file                       string
	image                      *elf.File
	bias                       uint64
	steps                      plan.Plan // the latest
	handlers                   []handler // nil until they are known
	builtinCode, collectorCode *unwind.Code
	// callerHasNoFrame tells a baseline function that its frame is not built yet.
	callerHasNoFrame unwind.Local[bool]

	moment
	hasMetCollector bool
	collectingIn    uint64           // the latest walk that has
	*isolate                         // that of the moment
	isolates        map[int]*isolate // by thread
	sweptAt         uint64
	counters        map[uint64]uint64 // by page, for one batch of samples
	// churnsUntil is how long addresses are expected to repeat, going by the samples with no epoch.
	churnsUntil uint64

	recentCodes *recentCodes
	streamMap   uint64 // the first word of every InstructionStream, once one is found

	names              *names
	goneCode, goneWasm *unwind.Code
	wasmFiles          []wasmFile
	// These measure what the isolates hold.
	heldObjects, heldBytes int
}

// Runtime is the vm.Runtime of V8.
type Runtime struct{}

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "V8" }

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated || !holdsV8(file.ELF) {
		return nil, nil
	}
	b, err := readBuild(file.ELF)
	if err != nil {
		return nil, fmt.Errorf("%w, so JavaScript frames have only the names that a jitdump file or a perf map gives (node --perf-prof)", err)
	}
	return b, nil
}

const errUntested = vm.Doubt("on arm64 only Node 20 has been tested, so check JavaScript frames against a trace of Node's own")

// Attach implements vm.Binary.
func (b *build) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil || b.isCopyOfBuiltins(mapped) {
		return nil
	}
	if b.dialect == &arm64Dialect && !b.testedOnArm64 {
		target.Warn(errUntested)
	}
	r := &reader{build: b, heap: heap{Memory: vm.Memory{ReaderAt: target.Memory}}, target: target, file: mapped.File.Path, image: mapped.File, bias: mapped.Bias}
	r.isolates = map[int]*isolate{}
	r.counters = map[uint64]uint64{}
	r.builtinCode = unwind.NewCode(mapped.Code.Module(), &builtins{reader: r, text: mapped.File})
	r.collectorCode = unwind.NewCode(collectorModule, collector{mapped.Code})
	r.forget()
	return r
}

// isCopyOfBuiltins holds for the second mapping of those, whose bias does not lead to V8's variables.
func (b *build) isCopyOfBuiltins(m vm.Mapped) bool {
	const slack = 64 << 10 // the largest page
	all := b.allBuiltins()
	return m.Start-m.Bias+slack >= all.start && m.End-m.Bias <= all.end+slack
}

func (b *build) allBuiltins() routine {
	return routine{start: b.builtins[0].start, end: b.builtins[len(b.builtins)-1].end}
}

// forget starts another module of names, so that the last can be freed once no profile refers to it.
func (r *reader) forget() {
	for _, i := range r.isolates {
		i.forget()
	}
	r.heldObjects, r.heldBytes = 0, 0
	r.names = newNames()
	r.recentCodes = new(recentCodes)
	r.goneCode = unwind.NewCode(r.names.module, goneRules{r.dialect})
	r.goneWasm = unwind.NewCode(r.names.module, goneWasm{r})
	r.wasmFiles = nil
	r.types = map[uint64]uint16{}
}

// Claims implements vm.Code.
func (*reader) Claims() vm.Span { return vm.Span{End: math.MaxUint64} }

// Lookup implements vm.Code.
func (r *reader) Lookup(addr, time uint64, mapping vm.Mapping) (codeRange, bool) {
	switch {
	case r.target.Sampled == nil && !r.target.StandsStill && r.target.PID != 0:
		return mapping.Range, true // only a walk's thread can say whose code it is
	case mapping.Generated:
		r.setMoment(time)
		return r.generatedAt(addr, mapping.Start)
	case mapping.Code.Module().Path == r.file:
		found := r.inFile(addr, mapping.Range)
		switch found.Code {
		case r.builtinCode:
			r.setMoment(time)
		case r.collectorCode:
			r.hasMetCollector = true
			r.collectingIn = r.target.Walks
		}
		return found, true
	}
	return mapping.Range, true
}

// inFile returns the part of V8's file that holds addr: the builtins, a collector, or what lies between.
func (r *reader) inFile(addr uint64, mapping codeRange) codeRange {
	own := addr - mapping.Bias
	for i, routines := range [][]routine{{r.allBuiltins()}, r.collectors} {
		found, next := routineAt(routines, own)
		if found != nil {
			return codeRange{Start: found.start + mapping.Bias, End: found.end + mapping.Bias, Bias: mapping.Bias, Code: [...]*unwind.Code{r.builtinCode, r.collectorCode}[i]}
		}
		if next > 0 {
			mapping.Start = max(mapping.Start, addr-min(addr, own-routines[next-1].end))
		}
		if next < len(routines) {
			mapping.End = min(mapping.End, routines[next].start+mapping.Bias)
		}
	}
	return mapping
}

// A collector gives the rules of the garbage collector's outermost functions, and their one name.
type collector struct{ native *unwind.Code }

var collectorModule = &stack.Module{Path: "[v8]", Symbols: collector{}}

func (c collector) Rule(pc stack.PC) *unwind.Rule {
	rule := *c.native.Rule(pc)
	rule.Kind = stack.KindVMNative
	return &rule
}

func (collector) Symbols(_, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: marks.Collector}}
}
