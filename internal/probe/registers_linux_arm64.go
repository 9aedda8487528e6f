package probe

import (
	"debug/elf"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
)

const machine = elf.EM_AARCH64

var cArguments = []string{"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"}

// registerOffset returns where a probe's context holds a register, which may be named at any width.
func registerOffset(name string) (int, bool) {
	const sp = 31
	if name == "sp" {
		return 8 * sp, true
	}
	number := strings.TrimLeft(name, "xw")
	n, err := strconv.ParseUint(number, 10, 8)
	return 8 * int(n), err == nil && n < sp && number != name
}

// operandWeight reads 5, x0, [sp] or [sp, 12].
func operandWeight(operand string, _ func(symbol string) (int64, bool)) (w bpf.Weight, ok bool) {
	if value, err := strconv.ParseInt(operand, 0, 64); err == nil {
		return bpf.Weight{Offset: value}, true
	}
	register, offset, hasOffset := strings.Cut(strings.Trim(operand, "[]"), ",")
	if hasOffset {
		var err error
		w.Offset, err = strconv.ParseInt(strings.Trim(offset, " #"), 0, 64)
		if err != nil {
			return w, false
		}
	}
	w.FromContext, w.Indirect = true, strings.HasPrefix(operand, "[")
	w.ContextOffset, ok = registerOffset(register)
	return w, ok
}
