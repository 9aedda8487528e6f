package cfi

import (
	"bytes"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Rule returns the rule for an address in the function, or nil if the description is damaged.
// The rule is shared, and refers to none of the table's memory.
func (f *FDE) Rule(addr uint64) *unwind.Rule {
	t, c := f.table, f.cie
	m := machine{cie: c, program: f.program, row: c.initial, origin: t.addr, sp: t.cpu.SP}
	if !m.run(f.Start, addr) {
		return nil
	}
	m.markPopped()
	var buffer [128]byte
	key := m.row.appendKey(binary.AppendUvarint(buffer[:0], c.offset))
	rule, ok := t.rules[string(key)]
	if !ok {
		rule = f.newRule(&m.row)
		t.rules[string(key)] = rule
	}
	return rule
}

func (r *row) appendKey(key []byte) []byte {
	key = binary.AppendVarint(binary.AppendVarint(append(key, byte(r.cfa.kind)), r.cfa.value), r.cfaOffset)
	for reg := range r.columns {
		if col := &r.columns[reg]; col.kind != columnUnspecified {
			key = binary.AppendVarint(append(key, byte(reg), byte(col.kind)), col.value)
		}
	}
	return key
}

func (f *FDE) newRule(r *row) *unwind.Rule {
	c, cpu := f.cie, f.table.cpu
	rule := &unwind.Rule{Via: stack.ViaTable}
	if c.isSignalFrame {
		rule.Kind, rule.Planted, rule.Interrupted, rule.SwitchesStack = stack.KindSignal, true, true, true
	}
	switch {
	case r.columns[c.returnColumn].kind == columnUndefined:
		rule.End = stack.EndComplete
		return rule
	case r.cfa.kind == columnInRegister:
		rule.CFA = fromRegister(r.cfa.value, r.cfaOffset)
	case r.cfa.kind == columnIsExpression:
		rule.CFA = f.expression(r.cfa.value, false)
	default:
		return nil
	}
	rule.Return = f.recipe(int64(c.returnColumn), r.columns[c.returnColumn])
	for reg := range unwind.Reg(unwind.NumRegs) {
		switch col := r.columns[reg]; {
		case col.kind == columnUnspecified || uint64(reg) == c.returnColumn:
		case col.kind == columnUndefined:
			rule.Lost |= 1 << reg
		case col.kind != columnSameValue || !cpu.CalleeSaved.Has(reg) && reg != cpu.SP:
			saved := unwind.Saved{Reg: reg, Recipe: f.recipe(int64(reg), col), Popped: col.kind == columnPopped}
			rule.Saved = append(rule.Saved, saved)
			// Only longjmp and its like describe a stack pointer other than the CFA.
			rule.SwitchesStack = rule.SwitchesStack || reg == cpu.SP
		}
	}
	return rule
}

func (f *FDE) recipe(reg int64, col column) unwind.Recipe {
	switch col.kind {
	case columnAtOffset, columnPopped:
		return unwind.FromCFA(col.value).Load()
	case columnIsOffset:
		return unwind.FromCFA(col.value)
	case columnInRegister:
		return fromRegister(col.value, 0)
	case columnAtExpression:
		return f.expression(col.value, true).Load()
	case columnIsExpression:
		return f.expression(col.value, true)
	default:
		return fromRegister(reg, 0)
	}
}

func fromRegister(reg, offset int64) unwind.Recipe {
	if uint64(reg) >= unwind.NumRegs {
		return unwind.Recipe{}
	}
	return unwind.FromRegister(unwind.Reg(reg), offset)
}

func (f *FDE) expression(offset int64, startsWithCFA bool) unwind.Recipe {
	r := wire.At(f.table.data, uint64(offset))
	return unwind.FromExpression(&expression{
		code:          bytes.Clone(r.Bytes(r.ULEB())),
		startsWithCFA: startsWithCFA,
		pcColumn:      f.cie.returnColumn,
		cpu:           f.table.cpu,
	})
}
