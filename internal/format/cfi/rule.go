package cfi

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/unwind"
)

// Rule returns a new rule for an address in the function, or nil if the description is damaged.
// The rule refers to none of the table's memory.
func (f *FDE) Rule(addr uint64) *unwind.Rule {
	t, c := f.table, f.cie
	var remembered [2]row
	m := machine{cie: c, program: f.program, row: c.initial, remembered: remembered[:0], origin: t.addr, sp: t.cpu.SP}
	if !m.run(f.Start, addr) {
		return nil
	}
	r := &m.row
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
	cfaFromSP := r.cfa == column{kind: columnInRegister, value: int64(t.cpu.SP)}
	var buffer [unwind.NumRegs]unwind.Saved
	saved := buffer[:0]
	for reg := range unwind.Reg(unwind.NumRegs) {
		switch col := r.columns[reg]; {
		case col.kind == columnUnspecified || uint64(reg) == c.returnColumn:
		case col.kind == columnUndefined:
			rule.Lost |= 1 << reg
		case col.kind != columnSameValue || !t.cpu.CalleeSaved.Has(reg) && reg != t.cpu.SP:
			// Compilers do not retract a save when they pop it. A slot below the stack pointer that
			// was never above it is in the red zone instead, and the register is in use.
			popped := cfaFromSP && col.kind == columnAtOffset && r.cfaOffset < -col.value && -col.value <= m.deepest
			saved = append(saved, unwind.Saved{Reg: reg, Recipe: f.recipe(int64(reg), col), Popped: popped})
			// Only longjmp and its like describe a stack pointer other than the CFA.
			rule.SwitchesStack = rule.SwitchesStack || reg == t.cpu.SP
		}
	}
	rule.Saved = append(rule.Saved, saved...)
	return rule
}

func (f *FDE) recipe(reg int64, col column) unwind.Recipe {
	switch col.kind {
	case columnAtOffset:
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
