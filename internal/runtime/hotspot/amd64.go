package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// amd64Dialect follows src/hotspot/cpu/x86 in OpenJDK's source.
func amd64Dialect(uint64) dialect {
	return dialect{
		method:        amd64.RBX,
		senderSP:      amd64.R13,
		bcp:           amd64.R13,
		savedBCP:      flow.At(amd64.RBP, -8*wordSize),
		thread:        amd64.R15,
		throwingPC:    amd64.RDX,
		callStubSaves: []unwind.Reg{amd64.RBX, amd64.R12, amd64.R13, amd64.R14, amd64.R15},
		callStubSlot:  -7 * wordSize,
		alignment:     1,
	}
}
