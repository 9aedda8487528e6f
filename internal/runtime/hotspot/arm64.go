package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
)

// arm64Dialect follows src/hotspot/cpu/aarch64 in OpenJDK's source.
func arm64Dialect(release uint64) dialect {
	d := dialect{
		method:        arm64.X0 + 12,
		senderSP:      arm64.X0 + 19,
		bcp:           arm64.X0 + 22,
		savedBCP:      flow.At(arm64.FP, -9*wordSize),
		thread:        arm64.X0 + 28,
		throwingPC:    arm64.LR,
		callStubSaves: arch.RegRange(arm64.X0+19, arm64.X0+28),
		callStubSlot:  -9 * wordSize,
		alignment:     4,
		startsWithNop: true,
		overlaps:      true,
	}
	if release == 17 {
		d.senderSP = arm64.X0 + 13
	}
	return d
}
