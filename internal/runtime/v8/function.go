package v8

import (
	"time"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A function is a SharedFunctionInfo with its bytecode.
type function struct {
	sighting
	source   *source
	shared   uint64
	identity functionIdentity

	// V8 makes positions only when it needs them, so they are sought again, ever more rarely.
	positions []byte
	seekAt    uint64
}

// A functionIdentity tells a function from a later one at the same addresses.
type functionIdentity struct {
	sourceKey
	bytecode uint64
	// header is what the array at that address points to. A dead function may still point to the address.
	header [4]uint64
}

func (f *function) at(offset int64) stack.Symbol {
	return f.source.at(positionAt(f.positions, offset).offset())
}

// functionOf takes the bytecode and the JSFunction that a frame had, and returns nil if it is not sure.
func (r *reader) functionOf(frame *unwind.Cursor, bytecode, closure uint64) *function {
	shared, wasCopied := r.sharedOf(frame, closure)
	f := r.functions[bytecode]
	if f != nil && !r.isStillThere(f) {
		f = nil
	}
	switch {
	case wasCopied:
	// A dead function can stay whole while a twin takes the address of its bytecode.
	case f != nil && (r.isLive(&f.sighting) || f.foundAt <= r.sampledAt && !r.mayRepeat(f.source)):
		return f
	default:
		shared = r.field(closure, r.shared)
	}
	if f == nil || f.shared != shared {
		f = r.learnFunction(shared)
	}
	if f == nil || f.identity.bytecode != bytecode || !r.proves(&f.sighting) && !r.witnesses(closure, shared, f.source) {
		return nil
	}
	r.seekPositions(f)
	return f
}

// isStillThere reports whether a function was there at the sample or since.
func (r *reader) isStillThere(f *function) bool {
	if r.isCurrent(&f.sighting) {
		return true
	}
	if identity, _ := r.identityOf(f.shared); identity != f.identity {
		return false
	}
	f.checkedAt = r.readAt
	return true
}

func (r *reader) seekPositions(f *function) {
	const soonest = uint64(100 * time.Millisecond)
	if f.positions != nil || r.sampledAt < f.seekAt {
		return
	}
	f.seekAt = r.sampledAt + max(soonest, r.sampledAt-min(r.sampledAt, f.foundAt))
	positions := r.array(r.field(f.identity.bytecode, r.bytecodePositions), 1)
	if positions == nil {
		return
	}
	if identity, _ := r.identityOf(f.shared); identity == f.identity {
		f.positions = positions
	}
}

// learnFunction reads a function, and keeps it for later frames.
func (r *reader) learnFunction(shared uint64) *function {
	f := r.readFunction(shared)
	if f == nil {
		return nil
	}
	if old := r.functions[f.identity.bytecode]; old != nil && old.source != f.source {
		r.noteReplaced(&old.sighting)
	}
	r.functions[f.identity.bytecode] = f
	return f
}

// readFunction takes a SharedFunctionInfo as it is now.
func (r *reader) readFunction(shared uint64) *function {
	identity, positions := r.identityOf(shared)
	if identity.bytecode == 0 {
		return nil
	}
	f := &function{source: r.sourceWith(shared, identity.sourceKey), positions: r.array(positions, 1), shared: shared, identity: identity}
	if f.source == nil {
		return nil
	}
	f.sighting = r.newSighting(shared)
	f.seekAt = f.foundAt
	r.heldObjects++
	r.heldBytes += len(f.positions)
	return f
}

// identityOf takes a SharedFunctionInfo, whose bytecode may lie behind its baseline code. It also
// returns the table of positions. The identity has no bytecode if the object is not a compiled function.
func (r *reader) identityOf(shared uint64) (id functionIdentity, positions uint64) {
	key, bytecode, ok := r.keyOf(shared)
	if !ok {
		return id, 0
	}
	header := r.object(bytecode, r.bytecodes)
	if kind := r.typeOfMap(vm.WordAt(header, 0)); kind != r.bytecodeType {
		field := uint64(wrapped)
		if kind == r.codeType {
			field = r.deoptData
		}
		bytecode = vm.WordAt(header, field)
		header = r.typed(bytecode, r.bytecodes, r.bytecodeType)
	}
	if header == nil {
		return id, 0
	}
	id = functionIdentity{sourceKey: key, bytecode: bytecode}
	for i := range id.header {
		if at := word * uint64(2+i); at != r.bytecodePositions && isPointer(vm.WordAt(header, at)) {
			id.header[i] = vm.WordAt(header, at)
		}
	}
	return id, vm.WordAt(header, r.bytecodePositions)
}
