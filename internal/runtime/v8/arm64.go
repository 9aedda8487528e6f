package v8

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
)

// arm64Dialect follows the arm64 folders of V8's source.
var arm64Dialect = dialect{
	cpu:             arm64.CPU{},
	generated:       flow.NewGenerated(arm64.CPU{}),
	firstArgument:   arm64.X0,
	closureRegister: arm64.X0 + 1,
	entrySaves:      18 * word, // x19 to x28, and d8 to d15
	regExpSaves:     10 * word,
	baselineLinks:   true,
	isSwitch:        arm64IsSwitch,
	isExit:          arm64IsExit,
	raisedCounters:  arm64RaisedCounters,
}

const arm64InstLen = 4

// arm64Inst returns 0, which is no instruction, for an offset outside the code.
func arm64Inst(code []byte, offset uint64) arch.Word {
	if offset > uint64(len(code)) || uint64(len(code))-offset < arm64InstLen {
		return 0
	}
	return arch.Word(binary.LittleEndian.Uint32(code[offset:]))
}

// arm64IsSwitch looks for the adr of a table.
func arm64IsSwitch(before []byte) bool {
	const reach = 3
	for back := range uint64(reach) {
		inst := arm64Inst(before, uint64(len(before))-(back+1)*arm64InstLen)
		if inst.Is(0x9f000000, 0x10000000) && inst.Bits(4, 0) != int32(arm64.LR) {
			return true
		}
	}
	return false
}

// arm64IsExit looks for a bl to the code's own jump through the register that points to V8's roots.
func arm64IsExit(code []byte, offset uint64) bool {
	call := arm64Inst(code, offset)
	target := offset + uint64(call.Signed(25, 0))*arm64InstLen
	load, jump := arm64Inst(code, target), arm64Inst(code, target+arm64InstLen)
	return call.Is(0xfc000000, 0x94000000) && load.Is(0xfec003e0, 0xf8400340) && jump.Is(0xfffffc1f, 0xd61f0000)
}

// arm64RaisedCounters looks for an ldr, then an add of 1 to its register, and then a str to the same field.
func arm64RaisedCounters(code []byte) (offsets []int64) {
	const (
		loadMask, load, store = 0xffc00000, 0xb9400000, 0xb9000000
		addOneMask, addOne    = 0xfffffc00, 0x11000400
	)
	// For each register, the bits that name the field that it has, or has one more than.
	loaded, raised := map[int32]int32{}, map[int32]int32{}
	for at := uint64(0); at < uint64(len(code)); at += arm64InstLen {
		inst := arm64Inst(code, at)
		reg, base, field := inst.Bits(4, 0), inst.Bits(9, 5), inst.Bits(21, 5)
		offset := int64(inst.Bits(21, 10)) * counterSize
		switch {
		case inst.Is(loadMask, load):
			loaded[reg] = field
			delete(raised, reg)
		case inst.Is(addOneMask, addOne):
			raised[reg] = loaded[base]
		case inst.Is(loadMask, store) && raised[reg] == field && offset > 0 && base != int32(arm64.SP):
			offsets = append(offsets, offset)
		}
	}
	return offsets
}
