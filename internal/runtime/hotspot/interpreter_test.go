package hotspot

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
)

// A header starts with a pointer, whose bytes differ from run to run.
func TestCodeletHeaderIsNotTakenForInstructions(t *testing.T) {
	in := &interpreter{reader: &reader{layout: &layout{}, frames: newFrames(amd64.CPU{}, amd64Dialect(17))}}
	in.layout.codelet.headerSize = 4
	const nop, jb = 0x90, 0x72
	c := &codelet{start: 0x1000, role: roleMethodEntry, code: []byte{jb, 4, nop, nop, nop, nop, nop, nop}}
	want := flow.Frame{SP: flow.In(amd64.R13, 0), PC: flow.At(amd64.RSP, 0), FP: flow.In(amd64.RBP, 0), Subject: flow.In(amd64.RBX, 0)}
	if got := in.frameAt(c, c.start+7); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
