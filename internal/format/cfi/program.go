package cfi

import "github.com/truestack-dev/truestack/internal/unwind"

// One more than the walker tracks, for CPUs that give the return address a column of its own.
// Vector and floating-point registers lie beyond, and are ignored.
const numColumns = unwind.NumRegs + 1

const maxRememberedRows = 64

type columnKind uint8

const (
	columnUnspecified columnKind = iota
	columnUndefined
	columnSameValue
	columnAtOffset
	columnPopped // at an offset, and already back in its register
	columnIsOffset
	columnInRegister
	columnAtExpression
	columnIsExpression
)

// A column says where one of the caller's registers is. It holds no pointers, so rows copy fast.
type column struct {
	kind  columnKind
	value int64 // an offset from the CFA, a register, or the offset of an expression in the section
}

type row struct {
	cfa       column // columnInRegister or columnIsExpression
	cfaOffset int64
	columns   [numColumns]column
}

// A machine runs call frame instructions.
type machine struct {
	cie        *cie
	program    pointerReader
	row        row
	remembered []row
	origin     uint64 // the section's address
	// The furthest that the CFA has been from the stack pointer: what lies nearer to it than
	// that was once inside the frame.
	deepest int64
	sp      unwind.Reg
}

// The call frame instructions. The first three keep an operand in their low six bits.
const (
	opAdvanceLoc = 0x40
	opOffset     = 0x80
	opRestore    = 0xc0

	opNop              = 0x00
	opSetLoc           = 0x01
	opAdvanceLoc1      = 0x02
	opAdvanceLoc2      = 0x03
	opAdvanceLoc4      = 0x04
	opOffsetExtended   = 0x05
	opRestoreExtended  = 0x06
	opUndefined        = 0x07
	opSameValue        = 0x08
	opRegister         = 0x09
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opDefCFA           = 0x0c
	opDefCFARegister   = 0x0d
	opDefCFAOffset     = 0x0e
	opDefCFAExpression = 0x0f
	opExpression       = 0x10
	opOffsetExtendedSF = 0x11
	opDefCFASF         = 0x12
	opDefCFAOffsetSF   = 0x13
	opValOffset        = 0x14
	opValOffsetSF      = 0x15
	opValExpression    = 0x16
	opNegateRAStatePC  = 0x2c
	opNegateRAState    = 0x2d
	opArgsSize         = 0x2e
	opNegativeOffset   = 0x2f
)

// run leaves in m.row the row for target, starting at loc. It reports whether the program is sound.
func (m *machine) run(loc, target uint64) bool {
	p := &m.program
	for p.Len() > 0 && loc <= target {
		op := p.U8()
		switch {
		case op&0xc0 == opAdvanceLoc:
			loc += uint64(op&0x3f) * m.cie.codeAlign
		case op == opAdvanceLoc1 || op == opAdvanceLoc2 || op == opAdvanceLoc4:
			loc += p.Uint(1<<(op-opAdvanceLoc1)) * m.cie.codeAlign
		case op == opSetLoc:
			loc = p.pointer(m.cie.pointerEncoding)
		case op&0xc0 == opOffset:
			m.set(uint64(op&0x3f), columnAtOffset, int64(p.ULEB())*m.cie.dataAlign)
		case op&0xc0 == opRestore:
			m.restore(uint64(op & 0x3f))
		case !m.changeCFA(op) && !m.changeColumn(op) && !m.changeState(op):
			return false
		}
	}
	return !p.Failed()
}

func (m *machine) changeCFA(op uint8) bool {
	p, r := &m.program, &m.row
	inRegister := func() column { return column{kind: columnInRegister, value: int64(p.ULEB())} }
	switch op {
	case opDefCFA:
		r.cfa, r.cfaOffset = inRegister(), int64(p.ULEB())
	case opDefCFASF:
		r.cfa, r.cfaOffset = inRegister(), p.SLEB()*m.cie.dataAlign
	case opDefCFARegister:
		r.cfa = inRegister()
	case opDefCFAOffset:
		r.cfaOffset = int64(p.ULEB())
	case opDefCFAOffsetSF:
		r.cfaOffset = p.SLEB() * m.cie.dataAlign
	case opDefCFAExpression:
		r.cfa = column{kind: columnIsExpression, value: m.skipBlock()}
	default:
		return false
	}
	if m.cfaIsFromSP() {
		m.deepest = max(m.deepest, r.cfaOffset)
	} else {
		m.deepest = unboundedDepth
	}
	return true
}

// A frame that is not addressed by the stack pointer has no known size.
const unboundedDepth = 1 << 62

// markPopped finds the saves that an epilogue has undone, since compilers do not retract them. A
// slot below the stack pointer that was never above it is in the red zone instead, and still in use.
func (m *machine) markPopped() {
	if !m.cfaIsFromSP() {
		return
	}
	for reg := range m.row.columns {
		if col := &m.row.columns[reg]; col.kind == columnAtOffset && m.row.cfaOffset < -col.value && -col.value <= m.deepest {
			col.kind = columnPopped
		}
	}
}

func (m *machine) cfaIsFromSP() bool {
	return m.row.cfa == column{kind: columnInRegister, value: int64(m.sp)}
}

func (m *machine) changeColumn(op uint8) bool {
	p, scale := &m.program, m.cie.dataAlign
	switch op {
	case opOffsetExtended:
		m.set(p.ULEB(), columnAtOffset, int64(p.ULEB())*scale)
	case opOffsetExtendedSF:
		m.set(p.ULEB(), columnAtOffset, p.SLEB()*scale)
	case opNegativeOffset:
		m.set(p.ULEB(), columnAtOffset, -int64(p.ULEB())*scale)
	case opValOffset:
		m.set(p.ULEB(), columnIsOffset, int64(p.ULEB())*scale)
	case opValOffsetSF:
		m.set(p.ULEB(), columnIsOffset, p.SLEB()*scale)
	case opRestoreExtended:
		m.restore(p.ULEB())
	case opUndefined:
		m.set(p.ULEB(), columnUndefined, 0)
	case opSameValue:
		m.set(p.ULEB(), columnSameValue, 0)
	case opRegister:
		m.set(p.ULEB(), columnInRegister, int64(p.ULEB()))
	case opExpression:
		m.set(p.ULEB(), columnAtExpression, m.skipBlock())
	case opValExpression:
		m.set(p.ULEB(), columnIsExpression, m.skipBlock())
	default:
		return false
	}
	return true
}

func (m *machine) changeState(op uint8) bool {
	switch op {
	case opRememberState:
		m.remembered = append(m.remembered, m.row)
		return len(m.remembered) <= maxRememberedRows
	case opRestoreState:
		if len(m.remembered) == 0 {
			return false
		}
		last := len(m.remembered) - 1
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	case opArgsSize:
		m.program.ULEB()
	case opNop, opNegateRAState, opNegateRAStatePC: // the walker strips signatures from every address
	default:
		return false
	}
	return true
}

func (m *machine) set(reg uint64, kind columnKind, value int64) {
	if reg < numColumns {
		m.row.columns[reg] = column{kind: kind, value: value}
	}
}

func (m *machine) restore(reg uint64) {
	if reg < numColumns {
		m.row.columns[reg] = m.cie.initial.columns[reg]
	}
}

// skipBlock moves past a length and that many bytes, and returns their offset in the section.
func (m *machine) skipBlock() int64 {
	start := m.program.addr - m.origin + m.program.Pos()
	m.program.Skip(m.program.ULEB())
	return int64(start)
}
