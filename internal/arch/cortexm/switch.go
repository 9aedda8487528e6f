package cortexm

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A caseTable follows the instruction that uses it.
type caseTable struct {
	index     unwind.Reg
	entrySize uint64
	signed    bool
}

// Cases implements arch.Switcher.
func (c CPU) Cases(text arch.Text, addr uint64) (targets []uint64, end uint64) {
	before, code := arch.Around(text, addr)
	table, ok := c.caseTableAt(text, code, addr)
	if !ok {
		return nil, 0
	}
	start := addr + 4
	if table.entrySize == 4 {
		start = (start + 3) &^ 3
	}
	end = start + caseCount(before, table.index)*table.entrySize
	if end > addr+uint64(len(code)) {
		return nil, 0
	}
	for at := start; at < end; at += table.entrySize {
		target := table.target(code[at-addr:], start)
		if addr < target && target < end {
			return nil, 0
		}
		targets = append(targets, target)
	}
	return targets, (end + 1) &^ 1
}

func (t caseTable) target(entry []byte, start uint64) uint64 {
	if t.entrySize == 4 {
		return uint64(binary.LittleEndian.Uint32(entry)) &^ 1
	}
	value, top := arch.Word(entry[0]), 7
	if t.entrySize == 2 {
		value, top = arch.Word(binary.LittleEndian.Uint16(entry)), 15
	}
	if t.signed {
		return start + uint64(2*value.Signed(top, 0))
	}
	return start + uint64(2*value)
}

// caseHelpers are how libgcc's __gnu_thumb1_case_* read a table at their return address, by r0.
var caseHelpers = map[string]caseTable{
	"\x02\xb4\x71\x46\x49\x08\x49\x00\x09\x5c":         {R0, 1, false},
	"\x02\xb4\x71\x46\x49\x08\x49\x00\x09\x56":         {R0, 1, true},
	"\x03\xb4\x71\x46\x49\x08\x40\x00\x49\x00\x09\x5a": {R0, 2, false},
	"\x03\xb4\x71\x46\x49\x08\x40\x00\x49\x00\x09\x5e": {R0, 2, true},
}

func (c CPU) caseTableAt(text arch.Text, code []byte, addr uint64) (caseTable, bool) {
	var inst arch.Inst
	c.Decode(code, addr, &inst)
	if inst.Len != 4 {
		return caseTable{}, false
	}
	switch d := (decoder{Word: wideWord(code)}); {
	case d.Is(0xffffffe0, 0xe8dff000): // tbb, tbh
		return caseTable{index: d.reg(rm), entrySize: 1 << d.Bits(4, 4)}, true
	case d.Is(0xfff0fff0, 0xf850f020): // ldr pc, [rn, rm, lsl 2], after an adr
		before, _ := arch.Around(text, addr)
		adr := []byte{1, 0xa0 | byte(d.reg(rn))}
		wideADR := []byte{0x0f, 0xf2, 4 + byte(addr&2), byte(d.reg(rn))}
		return caseTable{index: d.reg(rm), entrySize: 4}, bytes.HasSuffix(before, adr) || bytes.HasSuffix(before, wideADR)
	case inst.Flow == arch.Call && !inst.Indirect:
		_, helper := arch.Around(text, inst.Target)
		for _, n := range [...]int{10, 12} {
			if table, ok := caseHelpers[string(helper[:min(n, len(helper))])]; ok {
				return table, true
			}
		}
	}
	return caseTable{}, false
}

// caseCount finds the check of an index that some code ends with: a comparison, then a branch away if
// it is higher, or one over a jump if it is not. It returns 0 if there is none.
func caseCount(code []byte, index unwind.Reg) uint64 {
	const farthest, higher, notHigher = 20, 8, 9
	for back := 4; back <= min(farthest, len(code)); back += 2 {
		var next arch.Inst
		at := code[len(code)-back:]
		d := decoder{Word: arch.Word(binary.LittleEndian.Uint16(at))}
		limit, found := d.Bits(7, 0), d.Is(0xf800, 0x2800) && d.low(8) == index
		d.Word = wideWord(at)
		if d.Is(0xfbf08f00, 0xf1b00f00) && d.reg(rn) == index {
			limit, found = d.modifiedValue(), true
		}
		if !found {
			continue
		}
		for at = at[length(at):]; len(at) >= 2; at = at[next.Len:] {
			condition := int32(at[1] & 15)
			CPU{}.Decode(at, 0, &next)
			if next.Len == 4 {
				condition = wideWord(at).Bits(25, 22)
			}
			if next.Flow == arch.Branch && (condition == higher || condition == notHigher) && limit >= 0 && limit < 1<<12 {
				return uint64(limit) + 1
			}
			if next.Flow != arch.Next || next.Writes().Has(index) {
				break
			}
		}
	}
	return 0
}

var (
	addToLR, returnToLR = []byte{0x8e, 0x44}, []byte{0x70, 0x47}
	// popWords is indexed by how many words a case helper pops, less one.
	popWords = [...][]byte{{0x02, 0xbc}, {0x03, 0xbc}}
)

// Idiom implements arch.CPU. A case helper ends by making its return address that of the case, which
// follows no call.
func (CPU) Idiom(text arch.Text, pc stack.PC) *unwind.Rule {
	_, from := arch.Around(text, pc.Addr())
	for i, pop := range popWords {
		if pc.IsReturn() || bytes.HasPrefix(from, addToLR) || !arch.Within(text, pc.Addr(), addToLR, pop, returnToLR) {
			continue
		}
		rule := arch.Leaf(SP, LR, 0)
		if bytes.HasPrefix(from, pop) {
			rule = arch.Leaf(SP, LR, 4*int64(i+1))
		}
		rule.Interrupted = true
		return &rule
	}
	return nil
}
