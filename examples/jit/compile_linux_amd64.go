package main

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/vmtrace"
)

// Registers, by their DWARF numbers.
const (
	rbx vmtrace.Reg = 3
	rbp vmtrace.Reg = 6
	rsp vmtrace.Reg = 7
	r12 vmtrace.Reg = 12
)

var (
	// A method's return address lies behind three saved registers, so a walk that took rbp for an
	// ordinary frame pointer would go wrong.
	methodFrame = vmtrace.Frame(rbp, 0, rbp, r12, rbx)
	stubFrame   = vmtrace.Frame(rbp, 0, rbp)
)

// An assembler makes one piece of code and its description. In the code, r15 points to the thread's
// context, and r12 to the table of the methods' entries.
type assembler struct {
	vmtrace.Code
	bytes []byte
	lines lineTable
}

func (a *assembler) emit(code ...byte) { a.bytes = append(a.bytes, code...) }

func (a *assembler) emit32(value int32, opcode ...byte) {
	a.bytes = binary.LittleEndian.AppendUint32(append(a.bytes, opcode...), uint32(value))
}

// emitIn emits instructions that run without the code's usual frame.
func (a *assembler) emitIn(layout vmtrace.Layout, code ...byte) {
	a.Except = append(a.Except, vmtrace.Span{From: len(a.bytes), To: len(a.bytes) + len(code), Layout: layout})
	a.emit(code...)
}

// from says where in the source the next instructions come from.
func (a *assembler) from(place ...stack.Symbol) { a.lines = append(a.lines, row{len(a.bytes), place}) }

func (a *assembler) method(m *method) {
	a.Kind, a.Layout = stack.KindJIT, vmtrace.NoFrame()
	a.from(m.at(m.line))
	switch {
	case m.native:
		a.Kind = stack.KindVMNative
		a.emit32(traceRequest, 0xb8) // mov eax, traceRequest
		a.callback()
	case !slices.ContainsFunc(m.body, func(s statement) bool { return s.callee != "" }):
		a.statements(m)
	default:
		a.Layout = methodFrame
		a.emitIn(vmtrace.NoFrame(), 0x53)                                // push rbx
		a.emitIn(vmtrace.Analyzed(), 0x41, 0x54, 0x55, 0x48, 0x89, 0xe5) // push r12; push rbp; mov rbp, rsp
		a.emit(0x48, 0x83, 0xec, 16)                                     // sub rsp, 16
		a.emit(0x4d, 0x8b, 0x67, byte(unsafe.Offsetof(context{}.table))) // mov r12, [r15+table]
		a.statements(m)
		a.emit(0xc9)                                   // leave
		a.emitIn(vmtrace.Analyzed(), 0x41, 0x5c, 0x5b) // pop r12; pop rbx
	}
	a.emitIn(vmtrace.NoFrame(), 0xc3) // ret
}

func (a *assembler) statements(m *method) {
	for _, s := range m.body {
		a.from(s.place...)
		if s.callee == "" {
			a.emit32(s.count, 0x49, 0x81, 0x47, byte(unsafe.Offsetof(context{}.number))) // add qword [r15+number], count
			continue
		}
		a.emit32(s.count, 0xbb) // mov ebx, count
		loop := len(a.bytes)
		a.emit32(int32(8*s.target.id), 0x41, 0xff, 0x94, 0x24) // call [r12+8*id]
		a.emit(0xff, 0xcb)                                     // dec ebx
		a.emit(0x75, byte(loop-len(a.bytes)-2))                // jnz loop
	}
	a.from(m.at(m.line))
}

func (a *assembler) callback() {
	a.emit(0x41, 0xff, 0x57, byte(unsafe.Offsetof(context{}.suspend))) // call [r15+suspend]
}

// stub stands in for a method until that is compiled. It counts as the method, except while it is in
// its call to the linker: the rule for trampolines knows it by that.
func (a *assembler) stub(m *method, linker uint64) {
	a.Kind, a.Layout = stack.KindJIT, vmtrace.Analyzed()
	a.from(m.at(m.line))
	a.emit(0x55, 0x48, 0x89, 0xe5)                               // push rbp; mov rbp, rsp
	a.emit32(int32(m.id), 0xb8)                                  // mov eax, id
	a.emit32(int32(linker-a.Start-uint64(len(a.bytes))-5), 0xe8) // call linker
	a.emit(0x5d, 0xff, 0xe0)                                     // pop rbp; jmp rax
}

// linker has the method whose id is in rax compiled, runs its class's initializer if the VM gives one
// in rdx, and returns the method's entry.
func (a *assembler) linker() {
	a.Kind, a.Layout = stack.KindNative, vmtrace.Analyzed()
	a.from(stack.Symbol{Function: "link"})
	a.callback()
	a.emit(0x48, 0x85, 0xd2, 0x74, 4) // test rdx, rdx; jz done
	a.emit(0x50, 0xff, 0xd2, 0x58)    // push rax; call rdx; pop rax
	a.emit(0xc3)                      // done: ret
}

// A lineTable is the stack.SymbolSource of one piece of code.
type lineTable []row

type row struct {
	offset int
	place  []stack.Symbol
}

func (t lineTable) Symbols(offset, _ uint64) []stack.Symbol {
	for _, r := range slices.Backward(t) {
		if uint64(r.offset) <= offset {
			return r.place
		}
	}
	return nil
}
