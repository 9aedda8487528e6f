package v8

import (
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// A sighting says that an object was at its address from foundAt to checkedAt, and so at any sample
// between the two.
type sighting struct{ foundAt, checkedAt uint64 }

const (
	// An object that has lasted this long is not expected to be replaced from one moment to the next.
	settledAge = uint64(2 * time.Second)
	trustedFor = uint64(100 * time.Millisecond)
)

func (s *sighting) isSettled() bool { return s.checkedAt > s.foundAt+settledAge }

func (r *reader) newSighting() sighting {
	if r.target.PID == 0 {
		return sighting{r.readAt, r.readAt}
	}
	return sighting{foundAt: clock.Now(), checkedAt: r.readAt}
}

// noteReplaced is told of an object whose address another has taken. A program that does that quickly
// can also repeat the other addresses in a frame, so for a while those prove nothing.
func (r *reader) noteReplaced(old sighting) {
	if r.sampledAt < old.checkedAt+2*trustedFor {
		r.churnsUntil = r.readAt + settledAge
	}
}

func (r *reader) churns() bool { return r.sampledAt < r.churnsUntil }

// mayRepeat reports whether a function's addresses may all have been another's a moment earlier. That
// is likely of evaluated code even before it has been seen to happen.
func (r *reader) mayRepeat(s *source) bool {
	return r.churns() || r.isFleeting(s)
}

// isFleeting reports whether a function is evaluated code, in a process that has run on since the sample.
func (r *reader) isFleeting(s *source) bool {
	return r.target.PID != 0 && !r.target.StandsStill && s != nil && s.script.name == ""
}

// A function is one array of bytecode.
type function struct {
	sighting
	source    *source
	positions []byte // V8 makes them only when it needs them
	shared    uint64
	identity  functionIdentity
	closure   uint64 // of the frame that it was last checked for
}

// A functionIdentity tells a function from a later one at the same addresses.
type functionIdentity struct {
	bytecode, scopeInfo, scriptID uint64
	// header is what the array at that address points to. A dead function may still point to the address.
	header [4]uint64
}

func (f *function) at(offset int64) stack.Symbol {
	return f.source.at(positionAt(f.positions, offset).offset())
}

// functionOf takes the bytecode and the JSFunction that a frame had, and returns nil if it is not sure.
func (r *reader) functionOf(bytecode, closure uint64) *function {
	f := r.functions[bytecode]
	if f != nil && (f.isSettled() && !r.mayRepeat(f.source) && f.closure == closure && r.sampledAt <= f.checkedAt+trustedFor || r.check(f)) {
		if f.closure = closure; f.foundAt <= r.sampledAt && !r.contradicts(closure, f.shared, f.source) {
			return f
		}
	}
	// A JSFunction that has moved leaves its old copy behind for a while, so its type is not asked for.
	found := r.functionWith(r.field(closure, r.shared))
	if found == nil || found.identity.bytecode != bytecode || r.sampledAt < found.foundAt && r.mayRepeat(found.source) {
		return nil
	}
	return found
}

// contradicts reports whether a frame's JSFunction is of another function. A dead object can stay
// whole while its neighbours are replaced, so under churn one witness is not enough.
func (r *reader) contradicts(closure, shared uint64, s *source) bool {
	if !r.mayRepeat(s) {
		return false
	}
	own := r.field(closure, r.shared)
	if r.isFleeting(s) && r.readAt > r.sampledAt+uint64(maxDelay) { // by now its silence means nothing
		return own != shared
	}
	return own != shared && r.typed(own, word, r.sharedType) != nil
}

// check reports whether a function was still there after the sample.
func (r *reader) check(f *function) bool {
	if r.sampledAt <= f.checkedAt {
		return true
	} else if r.identityOf(f.shared) != f.identity {
		return false
	}
	if f.positions == nil && f.checkedAt/trustedFor != r.readAt/trustedFor {
		f.positions = r.array(r.field(f.identity.bytecode, r.bytecodePositions), 1)
	}
	f.checkedAt = r.readAt
	return true
}

// functionWith takes a SharedFunctionInfo as it is now.
func (r *reader) functionWith(shared uint64) *function {
	if f := r.byShared[shared]; f != nil && r.check(f) {
		return f
	}
	identity := r.identityOf(shared)
	table := vm.WordAt(r.typed(identity.bytecode, r.bytecodes, r.bytecodeType), r.bytecodePositions)
	if identity.scriptID == 0 || r.typed(identity.bytecode, word, r.bytecodeType) == nil {
		return nil
	}
	f := &function{source: r.readSource(shared), positions: r.array(table, 1), shared: shared, identity: identity}
	if f.sighting = r.newSighting(); f.source == nil || r.identityOf(shared) != identity {
		return nil
	}
	if old := r.functions[identity.bytecode]; old != nil && (old.source.script != f.source.script || old.source.start != f.source.start) {
		r.noteReplaced(old.sighting)
	}
	r.functions[identity.bytecode], r.byShared[shared] = f, f
	return f
}

// identityOf takes a SharedFunctionInfo, whose bytecode may lie behind its baseline code.
func (r *reader) identityOf(shared uint64) functionIdentity {
	data := r.typed(shared, sharedSize, r.sharedType)
	id, script := functionIdentity{bytecode: vm.WordAt(data, functionData), scopeInfo: vm.WordAt(data, r.scopeInfo)}, vm.WordAt(data, r.script)
	if r.functions[id.bytecode] == nil || r.functions[id.bytecode].shared != shared {
		switch holder := r.object(id.bytecode, 3*word); r.typeOfMap(vm.WordAt(holder, 0)) {
		case r.bytecodeType:
		case r.codeType:
			id.bytecode = vm.WordAt(holder, r.deoptData)
		default:
			id.bytecode = vm.WordAt(holder, wrapped)
		}
	}
	header := r.object(id.bytecode, r.bytecodes)
	for i := range id.header {
		if at := word * uint64(2+i); at != r.bytecodePositions && isPointer(vm.WordAt(header, at)) {
			id.header[i] = vm.WordAt(header, at)
		}
	}
	id.scriptID = r.idOfScript(script)
	return id
}

// idOfScript reads each script once for each batch of samples. No two scripts ever have one ID.
func (r *reader) idOfScript(script uint64) uint64 {
	id, ok := r.scriptIDs[script]
	if !ok {
		id = vm.WordAt(r.typed(script, scriptID+word, r.scriptType), scriptID)
		r.scriptIDs[script] = id
	}
	return id
}
