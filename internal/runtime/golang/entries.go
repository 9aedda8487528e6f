package golang

import (
	"debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// arguments are the integer registers of Go's internal calling convention.
var arguments = map[elf.Machine][]string{
	elf.EM_X86_64:  {"rax", "rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11"},
	elf.EM_AARCH64: {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15"},
}

// Entries implements vm.Callable. A wrapper between calling conventions has the name of what it calls,
// which would count twice.
func (b *program) Entries() iter.Seq2[string, vm.Entry] {
	return func(yield func(string, vm.Entry) bool) {
		for f := range b.table.Funcs() {
			if !f.IsWrapper() && !yield(f.Name(), b.entry(&f)) {
				return
			}
		}
	}
}

// EntryOf implements vm.Callable.
func (b *program) EntryOf(start uint64) (vm.Entry, bool) {
	f, ok := b.table.FuncAt(start)
	if !ok || f.Entry != start {
		return vm.Entry{}, false
	}
	return b.entry(&f), true
}

func (b *program) entry(f *pclntab.Func) vm.Entry {
	return vm.Entry{Addr: pastStackCheck(f), Arguments: arguments[b.file.Machine]}
}

// pastStackCheck returns where a function has begun its frame, and still has its arguments in their
// registers. Its start runs again whenever its stack has had to grow.
func pastStackCheck(f *pclntab.Func) uint64 {
	const longestCheck = 64
	for addr := f.Entry; f.Flags&pclntab.FlagAsm == 0 && addr < min(f.End, f.Entry+longestCheck); addr++ {
		if size, _ := f.SPDelta(addr); size > 0 {
			return addr
		}
	}
	return f.Entry
}
