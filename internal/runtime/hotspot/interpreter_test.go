package hotspot

import "testing"

// A header starts with a pointer, whose bytes differ from run to run.
func TestCodeletHeaderIsNotTakenForInstructions(t *testing.T) {
	in := &interpreter{reader: &reader{layout: &layout{}}}
	in.layout.codelet.headerSize = 4
	const nop, jb = 0x90, 0x72
	c := &codelet{start: 0x1000, role: roleMethodEntry, code: []byte{jb, 4, nop, nop, nop, nop, nop, nop}}
	entry := methodEntryState()
	if got := in.shapeAt(c, c.start+7); got != entry.shape() {
		t.Errorf("got %+v, want %+v", got, entry.shape())
	}
}
