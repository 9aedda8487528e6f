//go:build linux

package probe

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// A returnFinder follows a function's jumps, also into other functions of its file.
type returnFinder struct {
	file  *elf.File
	table *cfi.Table // may be nil
	stubs *symtab.Stubs
}

func newReturnFinder(file *elf.File) *returnFinder {
	return &returnFinder{file, cfi.EHFrame(cpus.Native().Layout(), file), symtab.NewStubs(file)}
}

// returnsOf lists the instructions that can return to the function's caller. It reports false unless it has them all.
func (f *returnFinder) returnsOf(entry uint64) (returns []uint64, found bool) {
	const mostInstructions = 1 << 14
	seen := map[uint64]bool{}
	var inst arch.Inst
	for pending := []uint64{entry}; len(pending) > 0; {
		addr := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[addr] {
			continue
		}
		seen[addr] = true
		if f.table == nil || len(seen) > mostInstructions {
			return nil, false
		}
		function, ok := f.table.Find(addr)
		code := f.file.BytesAt(addr)
		if !ok || len(code) == 0 {
			return nil, false
		}
		cpus.Native().Decode(code, addr, &inst)
		switch {
		case inst.Flow == arch.Invalid:
			return nil, false
		case inst.Flow == arch.Return:
			returns = append(returns, addr)
		case inst.Flow.IsJump():
			target, ok := f.targetOf(&inst)
			if !ok {
				return nil, false
			}
			pending = append(pending, target)
		}
		// What follows a call that never returns may be no instruction, and a probe there would damage it.
		goesOn := inst.Flow != arch.Return && inst.Flow != arch.Jump && inst.Flow != arch.Stop
		if next := addr + uint64(inst.Len); goesOn && next < function.End {
			pending = append(pending, next)
		}
	}
	return returns, true
}

func (f *returnFinder) targetOf(jump *arch.Inst) (target uint64, ok bool) {
	var to symtab.Binding
	switch {
	case jump.Indirect:
		to, ok = f.stubs.Slot(f.file, jump.Target)
	case symtab.InStubs(f.file, jump.Target):
		_, _, to, ok = f.stubs.At(jump.Target)
	default:
		return jump.Target, true
	}
	if to.Name != "" {
		symbol, defined := f.file.LookupSymbol(to.Name)
		return symbol.Value, ok && defined
	}
	return to.Own, ok && !to.IsChosen
}
