package x86

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/stack"
)

const pltEntrySize = 16

// PushedByStub knows the entries of a procedure linkage table, which push the number of a symbol and
// jump to the table's head, which pushes a word more and jumps to the dynamic linker. It returns how
// many words lie on top of the return address at pc.
func (m *Mode) PushedByStub(text arch.Text, pc stack.PC) (words int, ok bool) {
	offset := int(pc.Addr() % pltEntrySize)
	entry := pc.Addr() - uint64(offset)
	_, code := arch.Around(text, entry)
	if pc.IsReturn() || len(code) < pltEntrySize {
		return 0, false
	}
	const slotLen, pushImmediate, pushLen = 6, 0x68, 5
	if m.isStubHead(code) {
		return 1 + min(1, offset/slotLen), true
	}
	push := slotLen
	if bytes.HasPrefix(code, []byte{0xf3, 0x0f, 0x1e}) { // endbr
		push = 4
	} else if !m.usesSlot(code, jumpOperation) {
		return 0, false
	}
	var jump arch.Inst
	m.Decode(code[push+pushLen:pltEntrySize], entry+uint64(push+pushLen), &jump)
	if code[push] != pushImmediate || jump.Flow != arch.Jump || jump.Indirect || jump.Target >= entry {
		return 0, false
	}
	_, head := arch.Around(text, jump.Target)
	return min(1, offset/(push+1)), m.isStubHead(head)
}

const jumpOperation, pushOperation = 4, 6

// usesSlot matches a jump through, or a push of, a word of the global offset table. In 32-bit
// libraries ebx points to that table.
func (m *Mode) usesSlot(code []byte, operation byte) bool {
	const fixed, fromEBX = 0x05, 0x83
	return code[0] == 0xff && (code[1] == operation<<3|fixed || !m.long && code[1] == operation<<3|fromEBX)
}

func (m *Mode) isStubHead(code []byte) bool {
	const pushLen, bnd = 6, 0xf2
	return len(code) >= pltEntrySize && m.usesSlot(code, pushOperation) &&
		m.usesSlot(bytes.TrimPrefix(code[pushLen:], []byte{bnd}), jumpOperation)
}
