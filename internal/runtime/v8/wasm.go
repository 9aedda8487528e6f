package v8

import (
	"io"
	"math"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/wasm"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// WebAssembly's code lies outside the heap, in spaces that each belong to a NativeModule. No address in a space
// is used twice, and a space is freed only by a full collection. So what is read in a sample's epoch holds for all of that.
//
// The records are C++ objects whose layout depends on the build. Their containers are found by shape.

// wasmCodes is what one epoch has shown.
type wasmCodes struct {
	period  period
	codes   codemap.Map[*wasmCode]
	modules map[uint64]*nativeModule
	// others are the pages of generated code that have been found to hold none.
	others map[uint64]bool
}

// A period is an epoch, or else a moment at which the process stands still.
type period struct {
	epoch  *epoch
	moment uint64
}

type nativeModule struct {
	addr  uint64
	names *wasm.Module
	// listed has the WasmCodes that are in no tree yet, as far as they have been read.
	listed map[uint64]vm.Span
}

// A wasmFile spares a later epoch the reading of a module.
type wasmFile struct {
	vm.Span
	*wasm.Module
}

// wasmAt reports false for code that is not WebAssembly's, or not known to be.
func (r *reader) wasmAt(addr uint64) (codeRange, bool) {
	if r.wasmState == 0 {
		return codeRange{}, false
	}
	known := r.wasmOfMoment()
	if known != nil {
		if found, ok := known.codes.Lookup(addr, codemap.Now); ok {
			return found.Code.codeRange, true
		} else if known.others[addr/pageSize] {
			return codeRange{}, false
		}
	}
	const spaceEnd, spaceModule, managerSize = 0, word, 256
	space := r.floorIn(r.treesIn(r.Word(r.wasmState+r.bias), managerSize), addr, func(value []byte) bool { return addr < vm.WordAt(value, spaceEnd) })
	if space == nil {
		if known != nil {
			known.others[addr/pageSize] = true
		}
		return codeRange{}, false
	}
	var code *wasmCode
	if known != nil {
		code = r.readWasm(known, vm.WordAt(space, spaceModule), addr)
	}
	if code == nil || !r.standsStill && !r.epochLasts() {
		return codeRange{Start: addr, End: addr + 1, Bias: addr, Code: r.goneWasm}, true
	}
	known.codes.Add(codemap.Range[*wasmCode]{Start: code.Start, End: code.End, Code: code}, 0)
	r.heldObjects++
	r.heldBytes += len(code.text)
	return code.codeRange, true
}

// wasmOfMoment returns nil if the sample has no epoch.
func (r *reader) wasmOfMoment() *wasmCodes {
	var now period
	switch {
	case r.hasEpoch:
		now.epoch = r.latest
	case r.standsStill:
		now.moment = r.sampledAt
	default:
		return nil
	}
	if r.wasm == nil || r.wasm.period != now {
		r.wasm = &wasmCodes{period: now, modules: map[uint64]*nativeModule{}, others: map[uint64]bool{}}
	}
	return r.wasm
}

// In libstdc++'s trees, a header and each node start alike.
const treeParent, treeLeft, treeRight, treeKey, treeValue = word, 2 * word, 3 * word, 4 * word, 5 * word

// treesIn returns the roots of the std::maps among an object's fields. A root's parent is the map itself.
func (r *reader) treesIn(object, size uint64) (roots []uint64) {
	fields := r.Fill(make([]byte, size), object)
	for at := uint64(0); at+treeValue <= uint64(len(fields)); at += word {
		root, count := vm.WordAt(fields, at+treeParent), vm.WordAt(fields, at+treeKey)
		if root != 0 && count != 0 && count <= math.MaxUint32 && r.Word(root+treeParent) == object+at {
			roots = append(roots, root)
		}
	}
	return roots
}

// floorIn returns the first wanted one of the values with the highest key that is not above addr.
func (r *reader) floorIn(roots []uint64, addr uint64, isWanted func(value []byte) bool) []byte {
	const deepest, valueSize = 64, 2 * word
	for _, node := range roots {
		var value []byte
		for depth := 0; node != 0 && depth < deepest; depth++ {
			fields := r.Span(node, node+treeValue+valueSize)
			node = vm.WordAt(fields, treeLeft)
			if fields != nil && vm.WordAt(fields, treeKey) <= addr {
				value, node = fields[treeValue:], vm.WordAt(fields, treeRight)
			}
		}
		if value != nil && isWanted(value) {
			return value
		}
	}
	return nil
}

const nativeModuleSize = 1024 // at most

// readWasm returns nil if the code has been freed. Wrappers that modules share have no module.
func (r *reader) readWasm(known *wasmCodes, moduleAddr, addr uint64) *wasmCode {
	if moduleAddr == 0 {
		return r.wrapperAt(addr)
	}
	m := known.modules[moduleAddr]
	if m == nil {
		m = &nativeModule{addr: moduleAddr, names: r.readWasmFile(moduleAddr), listed: map[uint64]vm.Span{}}
		if m.names == nil {
			return nil
		}
		known.modules[moduleAddr] = m
	}
	holdsAddr := func(code uint64) bool { return r.extentOf(m, code).Contains(addr) }
	for range 2 { // V8 may have moved it from the list to the tree meanwhile
		if value := r.floorIn(r.treesIn(m.addr, nativeModuleSize), addr, func(value []byte) bool { return holdsAddr(vm.WordAt(value, 0)) }); value != nil {
			return r.readWasmCode(m, vm.WordAt(value, 0), addr)
		}
		if code := r.findListed(m, addr); code != 0 {
			return r.readWasmCode(m, code, addr)
		}
		clear(m.listed) // one may have taken the place of a freed one
	}
	return nil
}

// extentOf returns an empty span for what is not a WasmCode of the module.
func (r *reader) extentOf(m *nativeModule, code uint64) vm.Span {
	fields := r.Peek(code, wasmCodeSize)
	if len(fields) < wasmCodeSize || vm.WordAt(fields, 0) != m.addr {
		return vm.Span{}
	}
	start := vm.WordAt(fields, wasmInstructions)
	return vm.Span{Start: start, End: start + r.wasmSizeIn(fields, instructionBytes)}
}

// findListed looks through the std::vectors among a module's fields, newest first. It returns 0 if none has the code.
func (r *reader) findListed(m *nativeModule, addr uint64) uint64 {
	const mostListed = 1 << 20
	fields := r.Fill(make([]byte, nativeModuleSize), m.addr)
	for at := uint64(0); at < uint64(len(fields)); at += word {
		start, end, room := vm.WordAt(fields, at), vm.WordAt(fields, at+word), vm.WordAt(fields, at+2*word)
		if start >= end || end > room || room-start > mostListed*word || r.extentOf(m, r.Word(start)) == (vm.Span{}) {
			continue
		}
		for list := r.Span(start, end); len(list) >= word; list = list[:len(list)-word] {
			code := vm.WordAt(list, uint64(len(list)-word))
			if _, isKnown := m.listed[code]; !isKnown {
				m.listed[code] = r.extentOf(m, code)
			}
			if m.listed[code].Contains(addr) {
				return code
			}
		}
	}
	return 0
}

// readWasmFile finds the field that leads to the module's bytes.
func (r *reader) readWasmFile(module uint64) *wasm.Module {
	const largest, mostKept = 1 << 30, 64
	fields := r.Fill(make([]byte, nativeModuleSize), module)
	for at := uint64(0); at < uint64(len(fields)); at += word {
		vector := r.Peek(vm.WordAt(fields, at), 2*word)
		start, size := vm.WordAt(vector, 0), vm.WordAt(vector, word)
		if size > largest || string(r.Peek(start, uint64(len(wasm.Magic)))) != wasm.Magic {
			continue
		}
		read, err := wasm.Read(io.NewSectionReader(r.ReaderAt, int64(start), int64(size)))
		if err != nil {
			return nil
		}
		file := wasmFile{vm.Span{Start: start, End: start + size}, read}
		for _, earlier := range r.wasmFiles {
			if earlier.Span == file.Span && earlier.Digest == read.Digest {
				return earlier.Module
			}
		}
		r.wasmFiles = append(r.wasmFiles[max(0, len(r.wasmFiles)-mostKept):], file)
		r.heldBytes += int(min(size, vm.MaxSpan))
		return read
	}
	return nil
}
