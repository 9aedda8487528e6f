package php

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A function is as one sample has shown it.
type function struct {
	addr              uint64
	role              role
	isInternal        bool
	class, name, file []byte
	firstLine         uint32
	ops               vm.Span
}

// A role says what a trace makes of a function's frames.
type role uint8

const (
	unreadable role = iota // it could not be read, or has been freed
	named                  // a function or a method
	script                 // the code of a file, or of a string given to eval
	passesOn               // it stands in for a method until __call is entered
	nameless               // an internal one that does nothing, as lies between a fiber's frames and those of its resumer
)

func (f *function) holds(op uint64) bool { return f.ops.Contains(op) && (op-f.ops.Start)%opSize == 0 }

// An op is one of PHP's instructions.
type op struct {
	line   int // 0 if it is not known
	code   byte
	detail uint32
}

// A reader reads what the plan has copied.
//
// An interrupt cannot fetch a page that the process has yet to touch, such as one of opcache's with the names that
// another worker has put there. Those do not change until opcache is restarted, so they are read late.
type reader struct {
	*interpreter
	copied *unwind.Cursor
	// mayReadLate is false if a copy may be missing for another reason.
	mayReadLate bool
	hasReadLate bool
	// The plan does not copy these again for the next frame.
	lastFunction        function
	lastClass, lastFile sampledText
}

type sampledText struct {
	addr uint64
	text []byte
}

func (i *interpreter) newReader(copied *unwind.Cursor) reader {
	_, hasEnded := copied.Anchor(endAnchor)
	return reader{interpreter: i, copied: copied, mayReadLate: hasEnded}
}

func wordAt(data []byte, offset int64) uint64 { return vm.WordAt(data, uint64(offset)) }

func halfAt(data []byte, offset int64) uint32 { return binary.LittleEndian.Uint32(data[offset:]) }

// constant returns bytes that do not change while a function exists, or nil.
func (r *reader) constant(addr uint64, size int) []byte {
	if data, wasCopied := r.copied.Bytes(addr, size); wasCopied || !r.mayReadLate {
		return data
	}
	r.hasReadLate = true
	r.readLateAt = clock.Now()
	return r.memory.Span(addr, addr+uint64(size))
}

// text returns nil for a string that has been freed. The name of an anonymous class goes on after a zero.
func (r *reader) text(addr uint64) []byte {
	header := r.constant(addr, stringData)
	if header == nil || halfAt(header, stringType)&typeBits != typeString {
		return nil
	}
	size := min(wordAt(header, stringLength), plan.MaxCopy-stringData)
	whole := r.constant(addr, stringData+int(size))
	if whole == nil {
		return nil
	}
	text, _, _ := bytes.Cut(whole[stringData:], []byte{0})
	return text
}

func (r *reader) opAt(addr uint64) op {
	data := r.constant(addr+opDetail, opSize-opDetail)
	if data == nil {
		return op{}
	}
	return op{line: int(halfAt(data, opLine-opDetail)), code: data[opCode-opDetail], detail: halfAt(data, 0)}
}

// opOf returns no op for an address that is not in the function.
func (r *reader) opOf(f *function, addr uint64) op {
	if !f.holds(addr) {
		return op{}
	}
	r.hasReadLate = false
	found := r.opAt(addr)
	if r.hasReadLate && !r.isStillThere(f) {
		return op{}
	}
	return found
}

func (r *reader) functionAt(addr uint64) function {
	if r.lastFunction.addr != addr {
		r.hasReadLate = false
		r.lastFunction = r.readFunction(addr)
		if r.hasReadLate && !r.isStillThere(&r.lastFunction) {
			r.lastFunction.role = unreadable
			r.lastClass, r.lastFile = sampledText{}, sampledText{}
		}
	}
	return r.lastFunction
}

func (r *reader) readFunction(addr uint64) function {
	f := function{addr: addr}
	head := r.constant(addr, functionHeadSize)
	if head == nil {
		return f
	}
	kind, name := head[functionType], wordAt(head, functionName)
	f.isInternal = kind == typeInternal
	switch {
	case !f.isInternal && kind != typeUser && kind != typeEval:
	case f.isInternal && name == 0:
		f.role = nameless
	case !f.isInternal && halfAt(head, functionFlags)&isTrampoline != 0:
		f.role = passesOn
	case name == 0:
		if r.readBody(&f) {
			f.role = script
		}
	case r.readName(&f, head) && (f.isInternal || r.readBody(&f)):
		f.role = named
	}
	return f
}

func (r *reader) readName(f *function, head []byte) bool {
	f.name = r.text(wordAt(head, functionName))
	class := wordAt(head, functionClass)
	if class == 0 {
		return len(f.name) > 0
	}
	if class != r.lastClass.addr {
		r.lastClass = sampledText{class, r.text(wordAt(r.constant(class+className, word), 0))}
	}
	f.class = r.lastClass.text
	return len(f.name) > 0 && len(f.class) > 0
}

func (r *reader) readBody(f *function) bool {
	body := r.constant(f.addr+uint64(r.functionOpCount), r.bodySize())
	if body == nil {
		return false
	}
	ops := wordAt(body, r.functionOps-r.functionOpCount)
	f.ops = vm.Span{Start: ops, End: ops + opSize*uint64(halfAt(body, 0))}
	f.firstLine = halfAt(body, r.functionFirstLine-r.functionOpCount)
	if file := wordAt(body, r.functionFile-r.functionOpCount); file != r.lastFile.addr {
		r.lastFile = sampledText{file, r.text(file)}
	}
	f.file = r.lastFile.text
	return len(f.file) > 0
}

// isStillThere holds what was copied of a function against the process, once the rest has been read from there.
func (r *reader) isStillThere(f *function) bool {
	isSame := func(offset int64, size int) bool {
		copied, wasCopied := r.copied.Bytes(f.addr+uint64(offset), size)
		return wasCopied && bytes.Equal(copied, r.memory.Peek(f.addr+uint64(offset), uint64(size)))
	}
	// An internal function lasts as long as the process.
	return f.isInternal || isSame(functionName, functionHeadSize-functionName) && isSame(r.functionOpCount, r.bodySize())
}

// framelessCallee returns the internal function that an op calls with no frame. Those last as long as the process.
func (i *interpreter) framelessCallee(o op, native *unwind.Cursor) (f *function, ok bool) {
	const mostFunctions = 1 << 12
	if int64(o.code) < i.firstFrameless || int64(o.code) > i.lastFrameless || o.detail >= mostFunctions {
		return nil, false
	}
	if f, isKnown := i.frameless[o.detail]; isKnown {
		return f, true
	}
	i.readLateAt = clock.Now()
	late := reader{interpreter: i, copied: native, mayReadLate: true}
	table := i.memory.Word(i.framelessFunctions + i.bias)
	callee := late.readFunction(i.memory.Word(table + word*uint64(o.detail)))
	if callee.role == named {
		i.frameless[o.detail] = &callee
	}
	return &callee, true
}
