package hotspot

import (
	"encoding/binary"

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
		mend:          mendPatchSites,
	}
}

// mendPatchSites is for C1, which writes a jump over the start of an instruction that needs a class that
// is not loaded yet. The jump leads to a call, just after a record that ends with the instruction's length.
func mendPatchSites(code []byte) {
	const jump, call, recordStart, nop = 0xe9, 0xe8, 0xb8, 0x90
	const jumpLen, recordLen, longest = 5, 5, 15
	for at := 0; at+longest < len(code); at++ {
		if code[at] != jump {
			continue
		}
		target := at + jumpLen + int(int32(binary.LittleEndian.Uint32(code[at+1:])))
		if target < at+jumpLen+recordLen || target >= len(code) || code[target] != call {
			continue
		}
		record := code[target-recordLen : target]
		length := int(record[recordLen-1])
		if record[0] != recordStart || record[1] != 0 || length > longest {
			continue
		}
		for i := jumpLen; i < length; i++ {
			code[at+i] = nop
		}
	}
}
