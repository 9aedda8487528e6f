package golang

import (
	"encoding/binary"
	"io"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
)

// What differs between releases is read from the runtime's own assembly, and not from a table of
// versions: a stripped binary need not say which release built it.

// instructions yields a function's instructions in address order, each with the address after it.
func (b *Binary) instructions(f *pclntab.Func) iter.Seq2[uint64, x86asm.Inst] {
	return func(yield func(uint64, x86asm.Inst) bool) {
		const longestFunction = 4096
		for addr := f.Entry; addr < min(f.End, f.Entry+longestFunction); {
			inst, err := x86asm.Decode(b.file.BytesAt(addr), 64)
			if addr += uint64(inst.Len); err != nil || !yield(addr, inst) {
				return
			}
		}
	}
}

// findCurgOffset returns the offset of m.curg, or 0. It is the last field that systemstack compares
// the running g with.
func (b *Binary) findCurgOffset() (offset uint64) {
	f, _ := b.Table.FuncNamed("runtime.systemstack")
	for _, inst := range b.instructions(&f) {
		if field, ok := inst.Args[1].(x86asm.Mem); ok && inst.Op == x86asm.CMP {
			offset = uint64(field.Disp)
		}
	}
	return offset
}

type cgoCallPhase int

const (
	beforeC   cgoCallPhase = iota
	inC                    // from the call's return address until the stack pointer is restored
	backFromC              // from then until the return
)

// cgoCallPhase says how far asmcgocall has come at addr, and where its frame holds the goroutine.
func (b *Binary) cgoCallPhase(f *pclntab.Func, addr uint64) (phase cgoCallPhase, gSlot uint64) {
	aligned := false
	for next, inst := range b.instructions(f) {
		if next > addr {
			break
		}
		writesSP := inst.Args[0] == x86asm.RSP
		switch {
		case inst.Op == x86asm.AND && writesSP:
			aligned, gSlot = true, 0
		case inst.Op == x86asm.MOV && aligned && gSlot == 0:
			if slot, ok := inst.Args[0].(x86asm.Mem); ok && slot.Base == x86asm.RSP {
				gSlot = uint64(slot.Disp)
			}
		case inst.Op == x86asm.CALL && aligned:
			phase = inC
		case inst.Op == x86asm.MOV && writesSP && phase == inC:
			phase = backFromC
		case inst.Op == x86asm.RET:
			phase, aligned = beforeC, false
		}
	}
	return phase, gSlot
}

// GOffset returns where a thread keeps its g, from its thread pointer. In a shared library the
// dynamic linker chooses that, so the answer is in the process's memory once it is relocated.
func (b *Binary) GOffset(memory io.ReaderAt, bias uint64) (offset int64, ok bool) {
	err := mapped.Guard(func() {
		f, _ := b.Table.FuncNamed("runtime.morestack")
		for next, inst := range b.instructions(&f) {
			switch source := inst.Args[1].(type) {
			case x86asm.Imm:
				offset = int64(source)
			case x86asm.Mem:
				if source.Segment == x86asm.FS {
					offset += int64(int32(source.Disp))
					ok = offset < 0
					return
				}
				var word [8]byte
				if source.Base == x86asm.RIP {
					_, _ = memory.ReadAt(word[:], int64(bias+next)+int64(int32(source.Disp))) // zero is no offset
				}
				offset = int64(binary.LittleEndian.Uint64(word[:]))
			}
		}
	})
	return offset, ok && err == nil
}
