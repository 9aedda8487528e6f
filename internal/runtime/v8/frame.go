package v8

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// slot returns a word of a built frame, or 0 if that has not been pushed.
func (d *dialect) slot(frame *unwind.Cursor, offset int64) uint64 {
	fp, _ := frame.Reg(d.cpu.Layout().FP)
	if sp, _ := frame.Reg(d.cpu.Layout().SP); fp+uint64(offset) < sp {
		return 0
	}
	value, _ := frame.Word(fp + uint64(offset))
	return value
}

// identifyInterpreted leaves a frame that is not yet a function's as the trampoline that it is in.
func (r *reader) identifyInterpreted(frame *unwind.Cursor, location *stack.Location) {
	offset := r.slot(frame, offsetSlot)
	if !isPointer(r.slot(frame, contextSlot)) || offset == 0 {
		return
	}
	at := site{function: r.functionOf(frame, r.slot(frame, bytecodeSlot), r.slot(frame, functionSlot)), offset: r.bytecodeOffset(offset)}
	location.Kind = stack.KindInterpreted
	r.names.name(location, at)
}

// bytecodeOffset takes a small integer that counts from the array's tagged pointer.
func (v *version) bytecodeOffset(offset uint64) int64 {
	return max(0, int64(smi(offset))+pointerTag-int64(v.bytecodes))
}

// closureOf returns the JSFunction of a frame. Before the frame has it, it is in a register.
func (r *reader) closureOf(frame *unwind.Cursor, isBuilt bool) uint64 {
	if isBuilt {
		if closure := r.slot(frame, functionSlot); closure != 0 {
			return closure
		}
	}
	closure, isKnown := frame.Reg(r.closureRegister)
	if !isKnown && r.target.Sampled != nil { // the builtin that builds the frame leaves it there
		closure, _ = r.target.Sampled.Regs.Get(r.closureRegister)
	}
	return closure
}
