package golang

import (
	"io"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
)

// amd64Code is the dialect of x86-64.
type amd64Code struct{ *program }

func (amd64Code) conventions() conventions {
	return conventions{cgoOldSP: amd64.RDX, result: amd64.RAX, usualGOffset: -8}
}

// instructions yields a function's instructions in address order, each with the address after it.
func (b amd64Code) instructions(f *pclntab.Func) iter.Seq2[uint64, *x86asm.Inst] {
	code := b.file.BytesAt(f.Entry)
	return amd64.Disassemble(code[:min(uint64(len(code)), f.End-f.Entry, longestFunction)], f.Entry)
}

// findCurgOffset takes the last field that systemstack compares the running g with.
func (b amd64Code) findCurgOffset() (offset uint64) {
	f, _ := b.table.FuncNamed("runtime.systemstack")
	for _, inst := range b.instructions(&f) {
		if field, ok := inst.Args[1].(x86asm.Mem); ok && inst.Op == x86asm.CMP {
			offset = uint64(field.Disp)
		}
	}
	return offset
}

func (b amd64Code) switchStateAt(f *pclntab.Func, addr uint64) (state switchState) {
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
			state.gSlot = max(state.gSlot, uint64(slot.Disp))
			state.depthSlot = state.gSlot - 8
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

// alignedFrameAt returns how far a function that C has called has moved and aligned the stack pointer
// by addr. The pclntab counts neither.
func (b amd64Code) alignedFrameAt(f *pclntab.Func, addr uint64) (size int32) {
	const alignment, returnAddress = 16, 8
	for next, inst := range b.instructions(f) {
		amount, isConstant := inst.Args[1].(x86asm.Imm)
		switch {
		case next > addr:
			return size
		case inst.Args[0] != x86asm.RSP || !isConstant:
		case inst.Op == x86asm.SUB:
			size += int32(amount)
		case inst.Op == x86asm.AND:
			return (size+returnAddress+alignment-1)&^(alignment-1) - returnAddress
		}
	}
	return size
}

func (b amd64Code) gOffset(memory io.ReaderAt, bias uint64) (offset int64, ok bool) {
	f, _ := b.table.FuncNamed("runtime.morestack")
	for next, inst := range b.instructions(&f) {
		switch source := inst.Args[1].(type) {
		case x86asm.Imm:
			offset = int64(source)
		case x86asm.Mem:
			if source.Segment == x86asm.FS {
				offset += int64(int32(source.Disp))
				return offset, offset < 0
			}
			offset = 0
			if source.Base == x86asm.RIP {
				offset = int64(reader{memory}.word(bias + next + uint64(int32(source.Disp))))
			}
		}
	}
	return 0, false
}

func (b amd64Code) addressesUsedBy(function string) []uint64 {
	return b.operands(function, x86asm.LEA, 1)
}

func (b amd64Code) addressesStoredBy(function string) []uint64 {
	return b.operands(function, x86asm.MOV, 0)
}

func (b amd64Code) operands(function string, op x86asm.Op, argument int) (addrs []uint64) {
	f, _ := b.table.FuncNamed(function)
	for next, inst := range b.instructions(&f) {
		if operand, ok := inst.Args[argument].(x86asm.Mem); ok && inst.Op == op && operand.Base == x86asm.RIP {
			addrs = append(addrs, next+uint64(int32(operand.Disp)))
		}
	}
	return addrs
}
