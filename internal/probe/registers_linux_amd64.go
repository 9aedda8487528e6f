package probe

import (
	"debug/elf"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
)

const machine = elf.EM_X86_64

var (
	cArguments = []string{"di", "si", "dx", "cx", "r8", "r9"}
	// In the order of the kernel's struct pt_regs, with the names of their low bytes.
	registers = []string{"r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8", "ax", "cx", "dx", "si", "di", "", "ip", "", "", "sp"}
	lowBytes  = map[string]string{"al": "ax", "bl": "bx", "cl": "cx", "dl": "dx", "sil": "si", "dil": "di", "bpl": "bp", "spl": "sp"}

	registerName  = regexp.MustCompile(`^(?:(r\d+)[dwb]?|[re]?([a-z]{2}))$`)
	memoryOperand = regexp.MustCompile(`^(?:(-?\d+)\+?)?([A-Za-z_.][\w.]*)?([+-]\d+)?\(%(\w+)\)$`)
)

// registerOffset returns where a probe's context holds a register, which may be named at any width.
func registerOffset(name string) (int, bool) {
	if whole, ok := lowBytes[name]; ok {
		name = whole
	}
	parts := registerName.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	index := slices.Index(registers, parts[1]+parts[2])
	return 8 * index, index >= 0
}

// operandWeight reads $5, %eax, -8(%rbp) or name+4(%rip). Distance gives a symbol's from the site.
func operandWeight(operand string, distance func(symbol string) (int64, bool)) (w bpf.Weight, ok bool) {
	if constant, found := strings.CutPrefix(operand, "$"); found {
		value, err := strconv.ParseInt(constant, 0, 64)
		return bpf.Weight{Offset: value}, err == nil
	}
	register, found := strings.CutPrefix(operand, "%")
	if !found {
		parts := memoryOperand.FindStringSubmatch(operand)
		if parts == nil || (parts[2] != "") != (parts[4] == "rip") {
			return w, false
		}
		if parts[2] != "" {
			w.Offset, ok = distance(parts[2])
			if !ok {
				return w, false
			}
		}
		before, _ := strconv.ParseInt(parts[1], 10, 64) // either may be empty
		after, _ := strconv.ParseInt(parts[3], 10, 64)
		register, w.Offset, w.Indirect = parts[4], w.Offset+before+after, true
	}
	w.FromContext = true
	w.ContextOffset, ok = registerOffset(register)
	return w, ok
}
