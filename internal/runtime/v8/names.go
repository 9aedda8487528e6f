package v8

import (
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/unwind"
)

// A site is where a frame is: at an offset in a function's bytecode, or at calls that are known.
type site struct {
	function *function
	offset   int64
	calls    *[]stack.Symbol
}

// names is the stack.SymbolSource of JavaScript frames. It keeps no hold on the process.
type names struct {
	module    *stack.Module
	sites     []site // by token, which counts from 1
	tokens    map[site]uint64
	codeCount int
}

func newNames() *names {
	n := &names{tokens: map[site]uint64{}}
	n.module = &stack.Module{Path: "[v8]", Symbols: n}
	return n
}

func (n *names) name(location *stack.Location, s site) {
	token, ok := n.tokens[s]
	if !ok {
		n.sites = append(n.sites, s)
		token, n.tokens[s] = uint64(len(n.sites)), uint64(len(n.sites))
	}
	location.Module, location.Token = n.module, token
}

var unnamed = []stack.Symbol{{Function: "[unknown JavaScript]"}}

// Symbols implements stack.SymbolSource.
func (n *names) Symbols(_, token uint64) []stack.Symbol {
	if token-1 >= uint64(len(n.sites)) {
		return unnamed
	}
	switch s := n.sites[token-1]; {
	case s.calls != nil:
		return *s.calls
	case s.function == nil || s.function.source == nil:
		return unnamed
	default:
		return []stack.Symbol{s.function.at(s.offset)}
	}
}

// A function is one array of bytecode. Its source is nil until some frame has led to that.
type function struct {
	source    *source
	positions []byte // V8 makes them only when it needs them
	shared    uint64
	// identity tells it from a later array at the same address.
	identity  [3]uint64
	checkedAt uint64
}

func (f *function) at(offset int64) stack.Symbol {
	return f.source.at(positionAt(f.positions, offset).offset())
}

// Bytecode moves or goes only in a full collection, and an array that was running a moment ago is not
// replaced by another at the very same address.
const trustedFor = uint64(100e6)

// functionOf takes the bytecode and the JSFunction that a frame had.
func (r *reader) functionOf(bytecode, closure uint64) *function {
	f := r.functionAt(bytecode)
	// A function that has moved leaves its old copy behind for a while, so its type is not asked for.
	if f != nil && f.source == nil {
		r.adopt(f, bytecode, r.field(closure, r.shared))
	}
	return f
}

// functionWith takes a SharedFunctionInfo.
func (r *reader) functionWith(shared uint64) *function {
	bytecode := r.bytecodeOf(shared)
	f := r.functionAt(bytecode)
	if f != nil && f.source == nil {
		r.adopt(f, bytecode, shared)
	}
	return f
}

func (r *reader) adopt(f *function, bytecode, shared uint64) {
	if r.bytecodeOf(shared) == bytecode {
		f.shared, f.source = shared, r.readSource(shared)
	}
}

func (r *reader) functionAt(bytecode uint64) *function {
	f := r.functions[bytecode]
	if f == nil || r.sampledAt > f.checkedAt+trustedFor {
		data := r.typed(bytecode, r.bytecodes, r.bytecodeType)
		if data == nil {
			return nil
		}
		// Its length, and its wrapper or its constants, and the sizes of its frame.
		identity, table := [3]uint64{vm.WordAt(data, word), vm.WordAt(data, 2*word), vm.WordAt(data, r.bytecodes&^7-word)}, vm.WordAt(data, r.bytecodePositions)
		if f == nil || f.identity != identity || f.source != nil && r.bytecodeOf(f.shared) != bytecode {
			f = &function{identity: identity}
			r.functions[bytecode] = f
		}
		if f.checkedAt = r.readAt; f.positions == nil {
			f.positions = r.array(table, 1)
		}
	}
	return f
}

// bytecodeOf takes a SharedFunctionInfo, whose bytecode may lie behind its baseline code.
func (r *reader) bytecodeOf(shared uint64) uint64 {
	holder := vm.WordAt(r.typed(shared, 2*word, r.sharedType), functionData)
	switch data := r.object(holder, 3*word); r.typeOfMap(vm.WordAt(data, 0)) {
	case r.bytecodeType:
		return holder
	case r.codeType:
		return vm.WordAt(data, r.deoptData)
	default:
		return vm.WordAt(data, wrapped)
	}
}

// slot returns a word of a built frame, or 0 if that has not been pushed.
func slot(frame *unwind.Cursor, offset int64) uint64 {
	fp, _ := frame.Reg(rbp)
	if sp, _ := frame.Reg(rsp); fp+uint64(offset) < sp {
		return 0
	}
	value, _ := frame.Word(fp + uint64(offset))
	return value
}

// identifyInterpreted leaves a frame that is not yet a function's as the trampoline that it is in.
func (r *reader) identifyInterpreted(frame *unwind.Cursor, location *stack.Location) {
	offset := slot(frame, offsetSlot)
	if !isPointer(slot(frame, contextSlot)) || offset == 0 {
		return
	}
	// The offset counts from the array's tagged pointer.
	at := site{function: r.functionOf(slot(frame, bytecodeSlot), slot(frame, functionSlot)), offset: max(0, int64(smi(offset))+1-int64(r.bytecodes))}
	location.Kind = stack.KindInterpreted
	r.names.name(location, at)
}
