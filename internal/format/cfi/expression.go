package cfi

import (
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// An expression can branch backwards, so its work is bounded.
const (
	maxExpressionSteps = 1000
	maxExpressionDepth = 64
)

// The DWARF operations that have a meaning in call frame information.
const (
	exprAddr         = 0x03
	exprDeref        = 0x06
	exprConst1U      = 0x08 // then signed, and so on in pairs up to eight bytes
	exprConst8S      = 0x0f
	exprConstU       = 0x10
	exprConstS       = 0x11
	exprDup          = 0x12
	exprDrop         = 0x13
	exprOver         = 0x14
	exprPick         = 0x15
	exprSwap         = 0x16
	exprRot          = 0x17
	exprAbs          = 0x19
	exprAnd          = 0x1a
	exprDiv          = 0x1b
	exprMinus        = 0x1c
	exprMod          = 0x1d
	exprMul          = 0x1e
	exprNeg          = 0x1f
	exprNot          = 0x20
	exprOr           = 0x21
	exprPlus         = 0x22
	exprPlusUConst   = 0x23
	exprShl          = 0x24
	exprShr          = 0x25
	exprShra         = 0x26
	exprXor          = 0x27
	exprBra          = 0x28
	exprEq           = 0x29
	exprGe           = 0x2a
	exprGt           = 0x2b
	exprLe           = 0x2c
	exprLt           = 0x2d
	exprNe           = 0x2e
	exprSkip         = 0x2f
	exprLit0         = 0x30
	exprReg0         = 0x50
	exprBReg0        = 0x70
	exprRegX         = 0x90
	exprBRegX        = 0x92
	exprDerefSize    = 0x94
	exprNop          = 0x96
	exprCallFrameCFA = 0x9c
)

type expression struct {
	code          []byte
	startsWithCFA bool
	// Where the return address has a column of its own, as on x86, that "register" is the pc.
	pcColumn uint64
	cpu      *unwind.CPU
}

type evaluator struct {
	*expression
	r      wire.Reader
	frame  *unwind.Cursor
	cfa    uint64
	values [maxExpressionDepth]uint64
	depth  int
}

// Eval implements unwind.Expression.
func (x *expression) Eval(frame *unwind.Cursor, cfa uint64) (uint64, bool) {
	e := evaluator{expression: x, r: wire.NewReader(x.code), frame: frame, cfa: cfa}
	if x.startsWithCFA {
		e.push(cfa)
	}
	for steps := 0; e.r.Len() > 0; steps++ {
		if steps == maxExpressionSteps {
			return 0, false
		}
		op := e.r.U8()
		done := e.load(op) || e.rearrange(op) || e.compute(op)
		if !done {
			return 0, false
		}
	}
	result := e.pop()
	return result, !e.r.Failed()
}

func (e *evaluator) push(value uint64) {
	if e.depth == len(e.values) {
		e.r.Fail()
		return
	}
	unused := 64 - 8*e.cpu.WordSize
	e.values[e.depth] = value << unused >> unused
	e.depth++
}

func (e *evaluator) pushIf(value uint64, ok bool) {
	e.push(value)
	if !ok {
		e.r.Fail()
	}
}

func (e *evaluator) peek(below int) uint64 {
	if below >= e.depth {
		e.r.Fail()
		return 0
	}
	return e.values[e.depth-1-below]
}

func (e *evaluator) pop() uint64 {
	value := e.peek(0)
	e.depth = max(e.depth-1, 0)
	return value
}

func signExtend(value uint64, size int) int64 { return int64(value<<(64-8*size)) >> (64 - 8*size) }

func (e *evaluator) pushRegister(reg uint64, offset int64) {
	value, ok := e.frame.PC().Addr(), reg == e.pcColumn
	if reg < unwind.NumRegs {
		if known, isKnown := e.frame.Reg(unwind.Reg(reg)); isKnown {
			value, ok = known, true
		}
	}
	e.pushIf(value+uint64(offset), ok)
}

// load runs the operations that push a constant, a register or memory.
func (e *evaluator) load(op uint8) bool {
	r := &e.r
	switch {
	case exprLit0 <= op && op < exprReg0:
		e.push(uint64(op - exprLit0))
	case exprReg0 <= op && op < exprBReg0:
		e.pushRegister(uint64(op-exprReg0), 0)
	case exprBReg0 <= op && op < exprRegX:
		e.pushRegister(uint64(op-exprBReg0), r.SLEB())
	case op == exprRegX:
		e.pushRegister(r.ULEB(), 0)
	case op == exprBRegX:
		e.pushRegister(r.ULEB(), r.SLEB())
	case exprConst1U <= op && op <= exprConst8S:
		size := 1 << ((op - exprConst1U) / 2)
		value := r.Uint(size)
		if op%2 == 1 {
			value = uint64(signExtend(value, size))
		}
		e.push(value)
	case op == exprConstU:
		e.push(r.ULEB())
	case op == exprConstS:
		e.push(uint64(r.SLEB()))
	case op == exprAddr:
		e.push(r.Uint(e.cpu.WordSize) + e.frame.Bias())
	case op == exprCallFrameCFA:
		e.pushIf(e.cfa, e.startsWithCFA)
	case op == exprDeref:
		e.pushIf(e.frame.Word(e.pop()))
	case op == exprDerefSize:
		size := int(r.U8())
		data, _ := e.frame.Bytes(e.pop(), size)
		word := wire.NewReader(data)
		value := word.Uint(size)
		e.pushIf(value, !word.Failed())
	default:
		return false
	}
	return true
}

// rearrange runs the operations that reorder the stack or branch.
func (e *evaluator) rearrange(op uint8) bool {
	switch op {
	case exprDup:
		e.push(e.peek(0))
	case exprOver:
		e.push(e.peek(1))
	case exprPick:
		e.push(e.peek(int(e.r.U8())))
	case exprDrop:
		e.pop()
	case exprSwap:
		top, second := e.pop(), e.pop()
		e.push(top)
		e.push(second)
	case exprRot:
		top, second, third := e.pop(), e.pop(), e.pop()
		e.push(top)
		e.push(third)
		e.push(second)
	case exprSkip, exprBra:
		distance := int16(e.r.U16())
		if (op == exprSkip || e.pop() != 0) && !e.r.Failed() {
			e.r = wire.At(e.code, e.r.Pos()+uint64(distance))
		}
	case exprNop:
	default:
		return false
	}
	return true
}

// compute runs the arithmetic and the comparisons.
func (e *evaluator) compute(op uint8) bool {
	b := e.pop()
	signedB := signExtend(b, e.cpu.WordSize)
	switch op {
	case exprAbs:
		e.push(uint64(max(signedB, -signedB)))
	case exprNeg:
		e.push(-b)
	case exprNot:
		e.push(^b)
	case exprPlusUConst:
		e.push(b + e.r.ULEB())
	default:
		a := e.pop()
		e.pushIf(binaryOperation(op, a, b, signExtend(a, e.cpu.WordSize), signedB))
	}
	return !e.r.Failed()
}

func binaryOperation(op uint8, a, b uint64, signedA, signedB int64) (uint64, bool) {
	truth := func(holds bool) (uint64, bool) {
		if holds {
			return 1, true
		}
		return 0, true
	}
	switch op {
	case exprAnd:
		return a & b, true
	case exprOr:
		return a | b, true
	case exprXor:
		return a ^ b, true
	case exprPlus:
		return a + b, true
	case exprMinus:
		return a - b, true
	case exprMul:
		return a * b, true
	case exprDiv:
		if b != 0 {
			return uint64(signedA / signedB), true
		}
	case exprMod:
		if b != 0 {
			return a % b, true
		}
	case exprShl:
		return a << b, true
	case exprShr:
		return a >> b, true
	case exprShra:
		return uint64(signedA >> b), true
	case exprEq:
		return truth(a == b)
	case exprNe:
		return truth(a != b)
	case exprGe:
		return truth(signedA >= signedB)
	case exprGt:
		return truth(signedA > signedB)
	case exprLe:
		return truth(signedA <= signedB)
	case exprLt:
		return truth(signedA < signedB)
	}
	return 0, false
}
