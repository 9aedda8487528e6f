// Package v8 unwinds and names JavaScript from outside, for Node 20, 22 and 24 on x86-64.
// docs/runtimes.md describes the limits, and versions.go has the layouts.
//
// V8 links all its frames by the frame pointer, so a walk needs to know only whether the innermost
// one is built; package flow reads that from the instructions. Builtins, which include the interpreter,
// are part of V8's file. Compiled functions are objects in its heap, and are found from the pc.
//
// The heap is read a moment after the sample, when objects may have moved. So a name counts only if
// its code was the same both before the sample and after it or, when that code is first seen, if the
// frame's own function leads to it and is not evaluated code.
package v8

import (
	"fmt"
	"math"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// maxDelay bounds how stale the pointers in a frame can be.
const maxDelay = 20 * time.Millisecond

type codeRange = codemap.Range[*unwind.Code]

type reader struct {
	*build
	heap
	target *vm.Target
	// file is that which holds V8. Its builtins may be mapped a second time, near the heap's code.
	file                       string
	builtinCode, collectorCode *unwind.Code

	// sampledAt is the time of the walk in progress, and readAt one that is no earlier, on the same clock.
	sampledAt, readAt uint64
	codes             codemap.Map[*compiled]
	noCode            map[uint64]uint64 // by page: until when it is not searched again
	streamMap         uint64            // the first word of every InstructionStream, once one is found
	churnsUntil       uint64
	functions         map[uint64]*function // by bytecode
	byShared          map[uint64]*function
	scriptIDs         map[uint64]uint64 // since readAt
	scripts           map[[2]uint64]*script
	names             *names
	// callerHasNoFrame tells a baseline function that its frame is not built yet.
	callerHasNoFrame unwind.Local[bool]
}

// Runtime is the vm.Runtime of V8.
type Runtime struct{}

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

// Attach implements vm.Binary.
func (b *build) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if target.Memory == nil {
		return nil
	}
	r := &reader{build: b, heap: heap{Memory: vm.Memory{ReaderAt: target.Memory}}, target: target, file: mapped.File.Path}
	r.builtinCode = unwind.NewCode(mapped.Code.Module(), &builtins{reader: r, text: mapped.File})
	r.collectorCode = unwind.NewCode(collectorModule, collector{mapped.Code})
	r.forget()
	return r
}

// forget starts another module of names, so that the last can be freed once no profile refers to it.
func (r *reader) forget() {
	r.names, r.codes, r.noCode = newNames(), codemap.Map[*compiled]{}, map[uint64]uint64{}
	r.byShared, r.scriptIDs = map[uint64]*function{}, map[uint64]uint64{}
	r.functions, r.scripts, r.types = map[uint64]*function{}, map[[2]uint64]*script{}, map[uint64]uint16{}
}

// Claims implements vm.Reader.
func (*reader) Claims() vm.Span { return vm.Span{End: math.MaxUint64} }

// MaxDelay implements vm.Reader.
func (r *reader) MaxDelay() time.Duration {
	if r.churns() { // only what has been read before a sample can be named
		return maxDelay / 20
	}
	return maxDelay
}

// Lookup implements vm.Reader.
func (r *reader) Lookup(addr, time uint64, in vm.Mapping) (codeRange, bool) {
	r.setTime(time)
	mapping := in.Range
	switch module := mapping.Code.Module(); {
	case module.Path == r.file:
		return r.inFile(addr, mapping), true
	case !in.Generated:
		return mapping, true
	}
	if c := r.compiledAt(addr, mapping.Start); c != nil {
		return c.codeRange, true
	}
	return mapping, false
}

func (r *reader) setTime(time uint64) {
	const maxKnown = 1 << 18
	switch {
	case r.target.PID == 0: // nothing changes in a core file
		r.sampledAt, r.readAt = 1, 1
	case time == 0 || time == codemap.Now:
		r.sampledAt = clock.Now()
		r.readAt = r.sampledAt
		clear(r.scriptIDs)
	default:
		if r.sampledAt = time; time > r.readAt {
			r.readAt = max(time, clock.Now())
			clear(r.scriptIDs)
			if len(r.names.sites)+len(r.functions)+r.names.codeCount > maxKnown {
				r.forget()
			}
		}
	}
}

// inFile returns the part of V8's file that holds addr: the builtins, a collector, or what lies between.
func (r *reader) inFile(addr uint64, mapping codeRange) codeRange {
	own := addr - mapping.Bias
	allBuiltins := []routine{{start: r.builtins[0].start, end: r.builtins[len(r.builtins)-1].end}}
	for i, routines := range [][]routine{allBuiltins, r.collectors} {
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
	return []stack.Symbol{{Function: "(garbage collector)"}}
}
