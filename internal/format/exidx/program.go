package exidx

import (
	"math/bits"

	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const (
	sp unwind.Reg = 13
	lr unwind.Reg = 14
	pc unwind.Reg = 15
)

// An address is a register of the frame plus an offset.
type address struct {
	base   unwind.Reg
	offset int64
}

// A machine follows the virtual stack pointer, and notes where it pops each register from.
type machine struct {
	vsp    address
	popped unwind.RegSet
	slots  [pc + 1]address
	// loaded says that the stack pointer is the word at vsp. No recipe can go on from there.
	loaded bool
}

// run returns the rule that unwinding instructions amount to, or nil.
func run(program []byte) *unwind.Rule {
	const finish = 0xb0
	m := machine{vsp: address{base: sp}}
	for r := wire.NewReader(program); r.Len() > 0; {
		op := r.U8()
		if op == finish {
			break
		}
		if m.loaded || !m.execute(op, &r) || r.Failed() {
			return nil
		}
	}
	return m.rule()
}

func (m *machine) execute(op uint8, r *wire.Reader) bool {
	low := int64(op & 7)
	switch {
	case op < 0x40:
		m.vsp.offset += 4 * (int64(op) + 1)
	case op < 0x80:
		m.vsp.offset -= 4 * (int64(op&0x3f) + 1)
	case op < 0x90:
		return m.pop(unwind.RegSet(op&15)<<12 | unwind.RegSet(r.U8())<<4)
	case op < 0xa0:
		return m.moveTo(unwind.Reg(op & 15))
	case op < 0xb0:
		return m.pop((2<<low-1)<<4 | unwind.RegSet(op>>3&1)<<lr)
	case op == 0xb1:
		mask := r.U8()
		return mask < 16 && m.pop(unwind.RegSet(mask))
	case op == 0xb2:
		m.vsp.offset += 0x204 + 4*int64(uint32(r.ULEB()))
	case op == 0xb3: // floating-point registers with a spare word
		m.vsp.offset += 8*(int64(r.U8()&15)+1) + 4
	case op&0xf8 == 0xb8:
		m.vsp.offset += 8*(low+1) + 4
	case op == 0xb4: // the code that authenticates the return address
		m.vsp.offset += 4
	case op == 0xb5: // and what it was made from
	case op == 0xc7:
		m.vsp.offset += 4 * int64(bits.OnesCount8(r.U8()&15))
	case op == 0xc6, op == 0xc8, op == 0xc9: // floating-point and vector registers
		m.vsp.offset += 8 * (int64(r.U8()&15) + 1)
	case op&0xe8 == 0xc0:
		m.vsp.offset += 8 * (low + 1)
	default:
		return false
	}
	return true
}

// pop of no registers is how a function refuses to be unwound.
func (m *machine) pop(regs unwind.RegSet) bool {
	for reg := range pc + 1 {
		if regs.Has(reg) {
			m.slots[reg] = m.vsp
			m.vsp.offset += 4
		}
	}
	m.popped |= regs
	if regs.Has(sp) {
		m.vsp, m.loaded = m.slots[sp], true
	}
	return regs != 0
}

func (m *machine) moveTo(reg unwind.Reg) bool {
	m.vsp = address{base: reg}
	m.loaded = m.popped.Has(reg)
	if m.loaded {
		m.vsp = m.slots[reg]
	}
	return reg != sp && reg != pc
}

func (m *machine) rule() *unwind.Rule {
	rule := &unwind.Rule{Via: stack.ViaTable, CFA: unwind.FromRegister(m.vsp.base, m.vsp.offset), Return: m.recipe(lr)}
	if m.loaded {
		rule.CFA = rule.CFA.Load()
	}
	if m.popped.Has(pc) {
		rule.Return = m.recipe(pc)
	}
	for reg := range sp {
		if m.popped.Has(reg) {
			rule.Saved = append(rule.Saved, unwind.Saved{Reg: reg, Recipe: m.recipe(reg)})
		}
	}
	return rule
}

func (m *machine) recipe(reg unwind.Reg) unwind.Recipe {
	switch slot := m.slots[reg]; {
	case !m.popped.Has(reg):
		return unwind.FromRegister(reg, 0)
	case slot.base == m.vsp.base && !m.loaded:
		return unwind.FromCFA(slot.offset - m.vsp.offset).Load()
	default:
		return unwind.FromRegister(slot.base, slot.offset).Load()
	}
}
