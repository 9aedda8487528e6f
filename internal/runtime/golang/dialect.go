package golang

import (
	"debug/elf"
	"io"

	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const longestFunction = 4096

// A dialect reads the runtime's own machine code on one CPU. What differs between releases comes from
// there, and not from a table of versions: a stripped binary need not say which release built it.
type dialect interface {
	conventions() conventions
	// findCurgOffset returns the offset of m.curg, or 0.
	findCurgOffset() uint64
	// switchStateAt says how far a function that writes the stack pointer has come at addr. These
	// are short, and none switches inside a loop, so one pass in address order is enough.
	switchStateAt(f *pclntab.Func, addr uint64) switchState
	// gOffset returns where a thread keeps its g, from its thread pointer. In a shared library the
	// dynamic linker chooses that, so the answer is in the process's memory once it is relocated.
	gOffset(memory io.ReaderAt, bias uint64) (offset int64, ok bool)
	// addressesUsedBy returns the addresses in the file that a function takes, and addressesStoredBy
	// those of the variables that it sets.
	addressesUsedBy(function string) []uint64
	addressesStoredBy(function string) []uint64
}

// conventions are those of the runtime's assembly.
type conventions struct {
	cgoOldSP     unwind.Reg // asmcgocall's stack pointer, from when it leaves the goroutine until it calls C
	result       unwind.Reg // of a system call
	g            unwind.Reg // where a thread with no storage of its own keeps its g, or 0
	usualGOffset int64      // where a thread keeps its g if nothing else uses its storage, or 0
	callbackSlot uint64     // where cgocallback keeps the stack pointer of the next one out
}

// dialectOf returns nil for another CPU. Without a program, only the conventions may be asked for.
func dialectOf(machine elf.Machine, b *program) dialect {
	return map[elf.Machine]dialect{elf.EM_X86_64: amd64Code{b}, elf.EM_AARCH64: arm64Code{b}}[machine]
}
