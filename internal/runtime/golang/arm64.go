package golang

import (
	"encoding/binary"
	"io"
	"iter"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
)

// arm64Code is the dialect of arm64.
type arm64Code struct{ *program }

func (arm64Code) conventions() conventions {
	return conventions{cgoOldSP: arm64.X0 + 2, result: arm64.X0, g: arm64.X0 + 28, callbackSlot: 16}
}

// The encodings that are looked for, all on 64-bit registers, under formMask.
const (
	formMask                       = 0xffc00000
	addForm, moveForm              = 0x91000000, 0xd2800000
	loadForm, storeForm, storePair = 0xf9400000, 0xf9000000, 0xa9000000
	systemCall                     = 0xd4000001
)

// words yields a function's instructions with their addresses.
func (b arm64Code) words(f pclntab.Func) iter.Seq2[uint64, arch.Word] {
	return func(yield func(uint64, arch.Word) bool) {
		for addr := f.Entry; addr < min(f.End, f.Entry+longestFunction); addr += 4 {
			if code := b.file.BytesAt(addr); len(code) < 4 || !yield(addr, arch.Word(binary.LittleEndian.Uint32(code))) {
				return
			}
		}
	}
}

func (b arm64Code) wordsOf(function string) iter.Seq2[uint64, arch.Word] {
	f, _ := b.table.FuncNamed(function)
	return b.words(f)
}

// findCurgOffset takes the farthest field that systemstack loads through anything but g.
func (b arm64Code) findCurgOffset() (offset uint64) {
	for _, w := range b.wordsOf("runtime.systemstack") {
		if w.Is(formMask, loadForm) && w.Bits(9, 5) < 26 {
			offset = max(offset, 8*uint64(w.Bits(21, 10)))
		}
	}
	return offset
}

func (b arm64Code) switchStateAt(f *pclntab.Func, addr uint64) (state switchState) {
	const sp = int32(arm64.SP)
	atTarget := map[uint64]switchState{}
	var inst arch.Inst
	for at, w := range b.words(*f) {
		if at+4 > addr {
			break
		}
		arm64.CPU{}.Decode(b.file.BytesAt(at), at, &inst)
		if inst.Flow != arch.Call && inst.Target != 0 {
			atTarget[inst.Target] = state
		}
		switch movesToSP := w.Is(formMask, addForm) && w.Bits(4, 0) == sp && w.Bits(9, 5) != sp; {
		case movesToSP && state.phase == calledAway:
			state = switchState{sawCall: true}
		case movesToSP:
			state.phase = away
		case inst.Flow == arch.Call:
			state.sawCall = true
			if state.phase == away {
				state.phase = calledAway
			}
		case w == systemCall:
			state.sawSyscall = true
		case inst.Flow == arch.Return || inst.Flow == arch.Jump:
			state = atTarget[at+4]
		}
		if other, ok := atTarget[at+4]; ok && state.phase == home {
			state = other
		}
	}
	state.gSlot, state.depthSlot = 0, 8
	return state
}

// gOffset finds the offset as a constant in load_g, or else the word that holds it.
func (b arm64Code) gOffset(memory io.ReaderAt, bias uint64) (offset int64, ok bool) {
	for _, w := range b.wordsOf("runtime.load_g") {
		if w.Is(formMask, moveForm) {
			return int64(w.Bits(20, 5)), true
		}
	}
	for _, slot := range b.operands("runtime.load_g", loadForm) {
		offset = int64(reader{memory}.word(bias + slot))
	}
	return offset, offset > 0
}

func (b arm64Code) addressesUsedBy(function string) []uint64 { return b.operands(function, addForm) }

func (b arm64Code) addressesStoredBy(function string) []uint64 {
	return append(b.operands(function, storeForm), b.operands(function, storePair)...)
}

// operands returns the addresses that instructions of one form complete, after an ADRP has given the page.
func (b arm64Code) operands(function string, form arch.Word) (addrs []uint64) {
	var held [32]uint64
	for at, w := range b.wordsOf(function) {
		base, found := held[w.Bits(9, 5)], []uint64(nil)
		switch offset := uint64(w.Bits(21, 10)); {
		case w.Is(0x9f000000, 0x90000000):
			held[w.Bits(4, 0)] = at&^0xfff + uint64(int64(w.Signed(23, 5)<<2|w.Bits(30, 29))<<12)
		case base == 0:
		case w.Is(formMask, addForm):
			held[w.Bits(4, 0)], found = base+offset, []uint64{base + offset}
		case w.Is(formMask, storePair):
			first := base + uint64(8*w.Signed(21, 15))
			found = []uint64{first, first + 8}
		default:
			found = []uint64{base + 8*offset}
		}
		if w.Is(formMask, form) {
			addrs = append(addrs, found...)
		}
	}
	return addrs
}
