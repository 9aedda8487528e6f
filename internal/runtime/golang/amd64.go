package golang

import (
	"encoding/binary"
	"io"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/unwind"
)

// What differs between releases is read from the runtime's own assembly, and not from a table of
// versions: a stripped binary need not say which release built it.

// cgoCallOldSP holds asmcgocall's stack pointer from when it leaves the goroutine until it calls C.
const cgoCallOldSP = amd64.RDX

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

// switchStateAt says how far a function that writes the stack pointer has come at addr. These are
// short, and none switches inside a loop, so one pass in address order is enough.
func (b *Binary) switchStateAt(f *pclntab.Func, addr uint64) (state switchState) {
	atTarget := map[uint64]switchState{}
	for next, inst := range b.instructions(f) {
		if next > addr {
			break
		}
		if distance, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op != x86asm.CALL {
			atTarget[next+uint64(distance)] = state
		}
		slot, _ := inst.Args[0].(x86asm.Mem)
		switch writesSP := inst.Args[0] == x86asm.RSP; {
		case writesSP && inst.Op == x86asm.MOV && state.phase == calledAway:
			state = switchState{}
		case writesSP && (inst.Op == x86asm.MOV || inst.Op == x86asm.AND) || writesSP && inst.Op == x86asm.SUB && state.sawSave:
			state.phase = away
		case inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RSP && inst.Args[0] != x86asm.RBP:
			state.sawSave = true
		case inst.Op == x86asm.MOV && slot.Base == x86asm.RSP && state.phase == away:
			state.topSlot = max(state.topSlot, uint64(slot.Disp))
		case inst.Op == x86asm.CALL && state.phase == away:
			state.phase = calledAway
		case inst.Op == x86asm.SYSCALL:
			state.sawSyscall = true
		case inst.Op == x86asm.RET || inst.Op == x86asm.JMP:
			state = atTarget[next]
		}
		// Where a path that has switched meets one that has not, only a saved copy serves both.
		if other, ok := atTarget[next]; ok && state.phase == home {
			state = other
		}
	}
	return state
}

// inClonedChild reports whether a thread that has just made the clone call is the new one.
func inClonedChild(frame *unwind.Cursor) bool {
	result, ok := frame.Reg(amd64.RAX)
	return ok && result == 0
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

// addressesUsedBy returns the addresses in the file that some functions take.
func (b *Binary) addressesUsedBy(functions ...string) (addrs []uint64) {
	for _, function := range functions {
		addrs = append(addrs, b.operands(function, x86asm.LEA, 1)...)
	}
	return addrs
}

// addressesStoredBy returns the addresses of the variables that a function sets.
func (b *Binary) addressesStoredBy(function string) []uint64 {
	return b.operands(function, x86asm.MOV, 0)
}

func (b *Binary) operands(function string, op x86asm.Op, argument int) (addrs []uint64) {
	f, _ := b.Table.FuncNamed(function)
	for next, inst := range b.instructions(&f) {
		if operand, ok := inst.Args[argument].(x86asm.Mem); ok && inst.Op == op && operand.Base == x86asm.RIP {
			addrs = append(addrs, next+uint64(int32(operand.Disp)))
		}
	}
	return addrs
}
