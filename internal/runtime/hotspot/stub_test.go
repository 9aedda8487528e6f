package hotspot

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

func TestListOfStubsThatLoopsEnds(t *testing.T) {
	const head, entry = 8, 64
	memory := make([]byte, 256)
	binary.LittleEndian.PutUint64(memory[head:], entry)
	binary.LittleEndian.PutUint64(memory[entry+stubNextAt:], entry)
	r := newReader(&vm.Target{Memory: bytes.NewReader(memory)}, nil)
	r.stubs.list = head
	if r.routineAt(0) != nil {
		t.Error("an entry that is still being generated was used")
	}
}
