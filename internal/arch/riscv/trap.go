package riscv

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/arch"
)

// causes are the values of mcause. For some, mtval holds the address that was asked for.
var causes = map[uint64]struct {
	name       string
	hasAddress bool
}{
	0: {"misaligned instruction", true}, 1: {"instruction access fault", true}, 2: {"illegal instruction", false}, 3: {"breakpoint", false},
	4: {"misaligned load", true}, 5: {"load access fault", true}, 6: {"misaligned store", true}, 7: {"store access fault", true},
	8: {"call from user mode", false}, 9: {"call from supervisor mode", false}, 11: {"call from machine mode", false},
	12: {"instruction page fault", true}, 13: {"load page fault", true}, 15: {"store page fault", true},
	16: {"double trap", false}, 18: {"failed software check", false}, 19: {"hardware error", false},
}

// Trap decodes mcause and mtval. It reports false for an interrupt.
func Trap(wordSize int, cause, value uint64, hasValue bool) (fault arch.Fault, ok bool) {
	const code = 0xfff // some interrupt controllers keep their state above it
	if cause>>(8*wordSize-1) != 0 {
		return fault, false
	}
	known, isKnown := causes[cause&code]
	if !isKnown {
		known.name = fmt.Sprint("trap ", cause&code)
	}
	return arch.Fault{Cause: known.name, Address: value, HasAddress: hasValue && known.hasAddress}, true
}
