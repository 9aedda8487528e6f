package zephyr

import (
	"bytes"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// has reports whether the image was built with an option. Each is an absolute symbol.
func (k *Kernel) has(option string) bool {
	symbol, found := k.file.CachedSymbol("CONFIG_" + option)
	return found && symbol.Value != 0
}

// switchFrame reads the registers of a Cortex-M thread under CONFIG_USE_SWITCH. They are all on its
// stack, where its switch_handle points. It returns none if they cannot be read.
func (k *Kernel) switchFrame(memory io.ReaderAt, thread uint64) (regs unwind.Registers) {
	const word, floatState = 4, 33 * 4
	wordAt := func(addr uint64) uint64 {
		r := wire.NewReader(read(memory, addr, word))
		return r.Uint(word)
	}
	at := k.pointer(memory, thread, atSavedSP)
	if offset, found := k.file.CachedSymbol("___thread_t_switch_handle_OFFSET"); found {
		at = wordAt(thread + offset.Value)
	}
	if at == 0 { // it is being switched
		return regs
	}
	if k.has("FPU") {
		if hasState := wordAt(at) != 0; hasState {
			at += floatState
		}
		at += word
	}
	if k.has("BUILTIN_STACK_GUARD") {
		at += word
	}
	o := slices.Concat(order{cortexm.XPSR}, arch.RegRange(cortexm.R0, cortexm.R12), order{cortexm.LR, pc})
	data := read(memory, at, len(o)*word)
	load(&regs, k.cpu.Layout(), data, o)
	sp, resume := at+uint64(len(data)), regs.PC.Addr()
	// This pc is popped, so it has the Thumb bit. Where the frame is laid out as an exception's, the word is an even xPSR.
	if len(data) < len(o)*word || data[len(data)-word]&1 == 0 {
		return unwind.Registers{}
	}
	// A thread that was interrupted in an IT block resumes in a stub, and its own pc is elsewhere.
	stub, hasStub := k.file.CachedSymbol("arm_m_iciit_stub")
	if hasStub && resume == k.file.FirstInstruction(stub.Value) {
		return unwind.Registers{}
	}
	// With frame pointers the switch saves r7 by hand, which no unwind table knows.
	savesR7 := k.has("ARM_FP_CLOBBER_WORKAROUND") || k.has("ARM_GCC_FP_WORKAROUND") // its name until August 2026
	if popR7 := []byte{0x80, 0xbc}; bytes.HasPrefix(k.file.BytesAt(resume), popR7) && savesR7 {
		regs.Set(cortexm.R7, wordAt(sp))
		regs.PC = stack.ExactPC(resume + uint64(len(popR7)))
		sp += word
	}
	regs.Set(cortexm.SP, sp)
	return regs
}
