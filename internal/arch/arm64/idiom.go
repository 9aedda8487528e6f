package arm64

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var (
	rtSigreturn = []byte{0x68, 0x11, 0x80, 0xd2} // mov x8, #139
	syscall     = []byte{0x01, 0x00, 0x00, 0xd4} // svc #0

	// The registers follow a siginfo, the start of a struct ucontext, and the address of the fault.
	signalFrame = arch.SignalFrame(&layouts[0], 128+176+8, append(arch.RegRange(X0, SP), arch.SavedPC))
	inStubHead  = arch.Leaf(SP, LR, 16)
)

// Planted implements arch.CPU.
func (CPU) Planted(text arch.Text, addr uint64) *unwind.Rule {
	if arch.Within(text, addr, rtSigreturn, syscall) {
		return signalFrame
	}
	return nil
}

func wordAt(text arch.Text, addr uint64) arch.Word {
	if _, code := arch.Around(text, addr); len(code) >= instLen {
		return arch.Word(binary.LittleEndian.Uint32(code))
	}
	return 0
}

const (
	landingPad  = 0xd503245f // bti c
	stubHeadTop = 0xa9bf7bf0 // stp x16, x30, [sp, #-16]!
	longestStub = 6
)

// stubAt matches an entry of a procedure linkage table, or a veneer to a far function. Both start
// with adrp x16 and use only x16 and x17, which are kept for linkers. A veneer has no slot.
func stubAt(text arch.Text, start uint64) (slot, end uint64, ok bool) {
	addr := start
	if wordAt(text, addr) == landingPad {
		addr += instLen
	}
	adrp := wordAt(text, addr)
	if !adrp.Is(0x9f00001f, 0x90000010) {
		return 0, 0, false
	}
	page := addr&^0xfff + uint64(int64(adrp.Signed(23, 5)<<2|adrp.Bits(30, 29))<<12)
	for addr += instLen; addr < start+longestStub*instLen; addr += instLen {
		switch w := wordAt(text, addr); {
		case w.Is(0xffc003ff, 0xf9400211): // ldr x17, [x16, #n]
			slot = page + 8*uint64(w.Bits(21, 10))
		case w.Is(0xffc003ff, 0x91000210), w.Is(0xffffffbf, 0xd503219f): // add x16, x16, #n; auti[ab]1716
		case w.Is(0xffffffdf, 0xd61f0200): // br x16 or x17
			return slot, addr + instLen, true
		default:
			return 0, 0, false
		}
	}
	return 0, 0, false
}

// StubSlot implements arch.Linker.
func (CPU) StubSlot(text arch.Text, addr uint64) (uint64, bool) {
	slot, _, _ := stubAt(text, addr)
	return slot, slot != 0
}

// Idiom implements arch.CPU.
func (CPU) Idiom(text arch.Text, pc stack.PC) *unwind.Rule {
	if pc.IsReturn() {
		return nil
	}
	first := pc.Addr()
	if wordAt(text, first) == landingPad {
		first += instLen
	}
	if _, _, ok := stubAt(text, first+instLen); ok && wordAt(text, first) == stubHeadTop {
		return &leaf
	}
	for back := range uint64(longestStub) {
		start := pc.Addr() - back*instLen
		if _, end, ok := stubAt(text, start); !ok || pc.Addr() >= end {
			continue
		}
		if wordAt(text, start-instLen) == stubHeadTop {
			return &inStubHead
		}
		return &leaf
	}
	return nil
}
