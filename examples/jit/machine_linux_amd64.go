package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"syscall"
	"unsafe"

	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/vmtrace"
)

// A context is the state of the VM's thread while Go code runs.
//
//nolint:unused // the assembly uses every field
type context struct {
	pc, rsp, rbp, rbx, r12 uint64
	rax, rdx               uint64 // a callback's request, and its results
	number                 int64
	table, suspend         uint64
	goSP, goBP             uint64
}

// resume runs generated code, on its own stack, until that calls back.
func resume(c *context)

// A callback asks for one of these, or else for the method with that id to be compiled.
const (
	traceRequest = -1
	exitRequest  = -2
)

// One mapping holds the code, then the table of entries, then the stack.
const (
	codeSize, tableSize, stackSize = 64 << 10, 4 << 10, 256 << 10
)

// A machine compiles each method of a program when it is first called.
type machine struct {
	*program
	tracer *vmtrace.VM
	memory []byte
	base   uint64
	used   int // bytes of code

	thread      context
	initialized map[string]bool
	onTrace     func(stack.Trace)
}

func newMachine(p *program, onTrace func(stack.Trace)) (*machine, error) {
	if 8*len(p.methods) > tableSize {
		return nil, errors.New("the program has too many methods")
	}
	const access = syscall.PROT_READ | syscall.PROT_WRITE | syscall.PROT_EXEC
	memory, err := syscall.Mmap(-1, 0, codeSize+tableSize+stackSize, access, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, err
	}
	m := &machine{program: p, memory: memory, base: uint64(uintptr(unsafe.Pointer(&memory[0]))), onTrace: onTrace}
	m.tracer, err = vmtrace.New(elf.EM_X86_64, m)
	return m, err
}

// runMain runs Main.main, and prints its exceptions and its result.
func runMain(out io.Writer, source string) error {
	p, err := parse(source)
	if err != nil {
		return err
	}
	first := p.method("Main.main")
	if first == nil {
		return errors.New("the program has no Main.main")
	}
	m, err := newMachine(p, func(trace stack.Trace) { p.printException(out, trace) })
	if err != nil {
		return err
	}
	number, err := m.run(first)
	if err == nil {
		_, err = fmt.Fprintln(out, "result:", number)
	}
	return err
}

// ReadAt lets the tracer read the code and the stack.
func (m *machine) ReadAt(data []byte, addr int64) (n int, err error) {
	if offset := uint64(addr) - m.base; offset < uint64(len(m.memory)) {
		n = copy(data, m.memory[offset:])
	}
	if n < len(data) {
		err = io.EOF
	}
	return n, err
}

// bottom is the thread's stack pointer before its first method is called.
func (m *machine) bottom() uint64 { return m.base + uint64(len(m.memory)) }

// install places what generate emits, and tells the tracer of it.
func (m *machine) install(generate func(*assembler)) (uint64, error) {
	a := assembler{Code: vmtrace.Code{Start: m.base + uint64(m.used)}}
	generate(&a)
	if len(a.bytes) > codeSize-m.used {
		return 0, errors.New("there is no room for more code")
	}
	m.used += copy(m.memory[m.used:], a.bytes)
	a.Size, a.Symbols = len(a.bytes), a.lines
	return a.Start, m.tracer.Add(a.Code)
}

func (m *machine) entrySlot(of *method) []byte { return m.memory[codeSize+8*of.id:] }
func (m *machine) entry(of *method) uint64     { return binary.LittleEndian.Uint64(m.entrySlot(of)) }

func (m *machine) installEntry(of *method, generate func(*assembler)) error {
	entry, err := m.install(generate)
	binary.LittleEndian.PutUint64(m.entrySlot(of), entry)
	return err
}

// reset throws all code away and gives each method a stub.
func (m *machine) reset() error {
	m.tracer.Remove(m.base, m.base+codeSize)
	m.used, m.initialized = 0, map[string]bool{}
	linker, err := m.install((*assembler).linker)
	err = errors.Join(err, m.tracer.AddTrampolines(linker, stubFrame))
	for _, method := range m.methods {
		err = errors.Join(err, m.installEntry(method, func(a *assembler) { a.stub(method, linker) }))
	}
	return err
}

// start readies the thread to call a method. The code that does so is below the bottom frame.
func (m *machine) start(first *method) error {
	if err := m.reset(); err != nil {
		return err
	}
	launcher, err := m.install(func(a *assembler) {
		a.emit(0xff, 0xd0)          // call rax
		a.emit32(exitRequest, 0xb8) // mov eax, exitRequest
		a.callback()
	})
	m.thread = context{pc: launcher, rsp: m.bottom(), rax: m.entry(first), table: m.base + codeSize}
	return err
}

// run calls a method with all its code still to be compiled, and returns the number that results.
func (m *machine) run(first *method) (int64, error) {
	err := m.start(first)
	for done := false; !done && err == nil; {
		resume(&m.thread)
		done, err = m.serve()
	}
	return m.thread.number, err
}

// serve answers a callback.
func (m *machine) serve() (done bool, err error) {
	switch request := int32(m.thread.rax); request {
	case exitRequest:
		return true, nil
	case traceRequest:
		m.onTrace(m.trace())
		return false, nil
	default:
		return false, m.link(m.methods[request])
	}
}

// trace walks the thread from its callback.
func (m *machine) trace() stack.Trace {
	regs := vmtrace.Registers{PC: stack.ReturnAddress(m.thread.pc)}
	regs.Set(rsp, m.thread.rsp)
	regs.Set(rbp, m.thread.rbp)
	return m.tracer.Walk(&regs, m.bottom())
}

func (m *machine) link(callee *method) error {
	err := m.installEntry(callee, func(a *assembler) { a.method(callee) })
	m.thread.rax, m.thread.rdx = m.entry(callee), 0
	if initializer := m.method(callee.class + ".<clinit>"); initializer != nil && !m.initialized[callee.class] {
		m.initialized[callee.class], m.thread.rdx = true, m.entry(initializer)
	}
	return err
}
