package ruby

import (
	stdelf "debug/elf"
	"errors"
	"iter"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// operandsOf yields the instructions of a function that have an operand in memory.
func operandsOf(native *vm.Native, spans []vm.Span) iter.Seq[operand] {
	return func(yield func(operand) bool) {
		for _, span := range spans {
			for addr, known := range native.Instructions(span) {
				inst, err := x86asm.Decode(native.ELF.BytesAt(addr), 64)
				if err != nil {
					continue
				}
				for _, arg := range inst.Args {
					mem, isMemory := arg.(x86asm.Mem)
					if isMemory && !yield(operand{Mem: mem, op: inst.Op, size: inst.MemBytes, end: addr + uint64(known.Len)}) {
						return
					}
				}
			}
		}
	}
}

type operand struct {
	x86asm.Mem
	op   x86asm.Op
	size int
	end  uint64 // of the instruction
}

func (o operand) offset() int64 { return int64(int32(o.Disp)) }

func (o operand) variable() (addr uint64, ok bool) {
	return o.end + uint64(o.offset()), o.Base == x86asm.RIP
}

// A threadLocal is where each thread has its own copy of a variable.
type threadLocal struct {
	isInLibrary bool
	module      uint64 // the word in which the loader puts the library's number
	offset      int64  // in the library's block, or else from the thread pointer
}

// findThreadVariable goes by ruby_native_thread_p, which does nothing but test it.
func findThreadVariable(native *vm.Native) (threadLocal, error) {
	if symbol, isNamed := native.ELF.LookupSymbol("ruby_native_thread"); isNamed && native.ELF.Segment(stdelf.PT_INTERP) != nil {
		if offset, ok := vm.ThreadLocal(native.ELF, symbol); ok {
			return threadLocal{offset: offset}, nil
		}
	}
	var found threadLocal
	for o := range operandsOf(native, native.Named("ruby_native_thread_p")) {
		addr, isVariable := o.variable()
		switch {
		case o.op == x86asm.LEA && isVariable:
			found = threadLocal{isInLibrary: true, module: addr}
		case found.isInLibrary && o.Base == x86asm.RAX && o.Segment == 0 && o.op != x86asm.CALL:
			found.offset = o.offset()
			return found, nil
		}
	}
	return found, errors.New("but it finds its threads in a way that truestack does not know")
}

// findSymbols goes by rb_id2str, which checks a symbol against their count and then takes the array two words on.
func findSymbols(native *vm.Native) (uint64, error) {
	const countSize, countToArray = 4, 2 * word
	entry := native.Named("rb_id2str")
	for _, function := range append([][]vm.Span{entry}, calleesOf(native, entry)...) {
		var counts []uint64
		for o := range operandsOf(native, function) {
			switch addr, isVariable := o.variable(); {
			case isVariable && o.size == countSize:
				counts = append(counts, addr)
			case isVariable && o.size == word && slices.Contains(counts, addr-countToArray):
				return addr, nil
			}
		}
	}
	return 0, errors.New("but it keeps its symbols in a way that truestack does not know")
}

// invocationsIn returns the calls by which a function enters a method in C. A return address is looked up by
// the call's last byte, where no thread can stand.
func invocationsIn(native *vm.Native, function []vm.Span) (calls []vm.Span) {
	for o := range operandsOf(native, function) {
		if o.op == x86asm.CALL && o.Base != x86asm.RSP && o.Base != x86asm.RIP && o.offset() == definitionInvoker {
			calls = append(calls, vm.Span{Start: o.end - 1, End: o.end})
		}
	}
	return calls
}

func addressesTakenIn(native *vm.Native, function []vm.Span) (taken []uint64) {
	for o := range operandsOf(native, function) {
		if addr, isFixed := o.variable(); isFixed && o.op == x86asm.LEA {
			taken = append(taken, addr)
		}
	}
	return taken
}
