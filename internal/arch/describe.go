package arch

import (
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/unwind"
)

// Describe spells an instruction that no library disassembles: its bytes, and what it does.
func Describe(code []byte, inst *Inst, register func(unwind.Reg) string) string {
	name := func(reg unwind.Reg) string {
		if reg < unwind.NumRegs {
			return register(reg)
		}
		return [...]string{"epc", "tmp", "?"}[reg-ExceptionPC]
	}
	var parts []string
	for _, e := range inst.Effects() {
		parts = append(parts, e.describe(name))
	}
	for reg := range unwind.Reg(unwind.NumRegs) {
		if inst.Clobbers.Has(reg) {
			parts = append(parts, name(reg)+" = ?")
		}
	}
	target := fmt.Sprintf("%#x", inst.Target)
	if inst.Indirect {
		target = name(inst.Through)
	}
	switch inst.Flow {
	case Jump:
		parts = append(parts, "jump "+target)
	case Branch, BranchIfEqual, BranchIfUnequal:
		parts = append(parts, "branch "+target)
	case Call:
		parts = append(parts, "call "+target)
	case Return:
		parts = append(parts, "return "+name(inst.Through))
	case Next, Stop, Invalid:
	}
	bytes := fmt.Sprintf("bytes % x", code[:min(inst.Len, len(code))])
	if len(parts) == 0 {
		return bytes
	}
	return bytes + ": " + strings.Join(parts, "; ")
}

func (e Effect) describe(name func(unwind.Reg) string) string {
	offset := ""
	if e.Imm != 0 {
		offset = fmt.Sprintf("%+d", e.Imm)
	}
	switch dst, src := name(e.Dst), name(e.Src); e.Op {
	case Move:
		return dst + " = " + src + offset
	case Constant:
		return fmt.Sprint(dst, " = ", e.Imm)
	case Add:
		return dst + " = " + src + "+" + name(e.Operand)
	case Subtract:
		return dst + " = " + src + "-" + name(e.Operand)
	case Load:
		return dst + " = [" + src + offset + "]"
	case Store:
		return "[" + dst + offset + "] = " + src
	case Compare:
		return "compare " + dst + ", " + src
	case ShiftLeft:
		return fmt.Sprint(dst, " = ", src, "<<", e.Imm)
	default:
		return fmt.Sprint("top of ", dst, " = ", e.Imm)
	}
}
