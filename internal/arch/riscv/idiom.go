package riscv

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var (
	rtSigreturn = []byte{0x93, 0x08, 0xb0, 0x08} // li a7, 139
	syscall     = []byte{0x73, 0x00, 0x00, 0x00} // ecall
)

// Planted implements arch.CPU.
func (c *CPU) Planted(text arch.Text, addr uint64) *unwind.Rule {
	if arch.Within(text, addr, rtSigreturn, syscall) {
		return c.signalFrame
	}
	return nil
}

// The sizes of the parts of a procedure linkage table, which is aligned to its entries.
const stubSize, stubHeadSize = 16, 32

func word(code []byte, i int) arch.Word { return arch.Word(binary.LittleEndian.Uint32(code[4*i:])) }

// StubSlot implements arch.Linker. A stub is auipc t3; a load of t3; jalr t1, t3.
func (*CPU) StubSlot(text arch.Text, addr uint64) (uint64, bool) {
	_, code := arch.Around(text, addr)
	if len(code) < stubSize || !word(code, 0).Is(0xfff, 0xe17) || !word(code, 1).Is(0xfefff, 0xe2e03) || word(code, 2) != 0x000e0367 {
		return 0, false
	}
	return addr + uint64(int64(word(code, 0).Signed(31, 12))<<12+int64(word(code, 1).Signed(31, 20))), true
}

// isStubHead matches auipc t2; sub t1, t1, t3; and five instructions later jr t3.
func isStubHead(text arch.Text, addr uint64) bool {
	_, code := arch.Around(text, addr)
	return len(code) >= stubHeadSize && word(code, 0).Is(0xfff, 0x397) && word(code, 1) == 0x41c30333 && word(code, 7) == 0x000e0067
}

// Idiom implements arch.CPU.
func (c *CPU) Idiom(text arch.Text, pc stack.PC) *unwind.Rule {
	start := pc.Addr() &^ (stubSize - 1)
	if _, ok := c.StubSlot(text, start); !pc.IsReturn() && (ok || isStubHead(text, start) || isStubHead(text, start-stubSize)) {
		return &leaf
	}
	return c.inSaveHelper(text, pc)
}

// FarTarget implements arch.FarCaller: auipc, then jalr through the same register.
func (c *CPU) FarTarget(text arch.Text, addr uint64) (uint64, bool) {
	_, code := arch.Around(text, addr-4)
	if len(code) < 8 {
		return 0, false
	}
	reg, upper, isUpper := Upper(code, addr-4)
	base, offset, isJump := JumpOperands(code[4:])
	return decoder{addr: upper, word: c.word}.relative(offset), isUpper && isJump && reg == base
}

// Upper returns the register and the value of the auipc that code starts with, if it does.
func Upper(code []byte, addr uint64) (reg unwind.Reg, value uint64, ok bool) {
	if len(code) < 4 || !word(code, 0).Is(0x7f, opAUIPC) {
		return 0, 0, false
	}
	inst := word(code, 0)
	return unwind.Reg(inst.Bits(11, 7)), addr + uint64(inst.Signed(31, 12)<<12), true
}

// JumpOperands returns those of the jalr that code starts with, if it does.
func JumpOperands(code []byte) (base unwind.Reg, offset int32, ok bool) {
	if len(code) < 4 || !word(code, 0).Is(0x707f, opJALR) {
		return 0, 0, false
	}
	inst := word(code, 0)
	return unwind.Reg(inst.Bits(19, 15)), inst.Signed(31, 20), true
}
