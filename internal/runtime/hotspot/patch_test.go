package hotspot

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
)

func TestSweepPassesOverTheRestOfAPatchedInstruction(t *testing.T) {
	code := []byte{
		0xe9, 0x14, 0, 0, 0, 0, 0, 0, 0, 0, // jmp to the call below, over a movabs
		0xb8, 0x58, 0x58, 0x58, 0x58, // mov $0x58585858,%eax; out of step, each 0x58 is a pop
		0x90, 0x90, 0x90, 0x90, 0xf4,
		0xb8, 0, 0, 0, 10, // the record
		0xe8, 0, 0, 0, 0,
	}
	f := newFrames(amd64.CPU{}, amd64Dialect(17))
	const start, afterMov = 0x1000, 15
	n := &nmethod{reader: &reader{frames: f}, frameSize: 64, stubsBegin: start + uint64(len(code))}
	if got := n.sweep(arch.Bytes{Data: code, Start: start}).At(start + afterMov); got != n.built() {
		t.Errorf("got %+v, want the whole frame", got)
	}
}
