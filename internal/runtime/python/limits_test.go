package python

import (
	"encoding/binary"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// endless is memory in which each word points to the next.
type endless struct{}

func (endless) ReadAt(data []byte, addr int64) (int, error) {
	return copy(data, binary.LittleEndian.AppendUint64(nil, uint64(addr)+word)), nil
}

func TestEndlessListsAreCut(t *testing.T) {
	fields := &layout{runtimeGIL: none}
	i := interpreter{build: &build{layout: fields}, objects: objects{fields: fields, Memory: vm.Memory{ReaderAt: endless{}}}}
	if got := len(i.gils()); got != 1024 {
		t.Errorf("%d interpreters are read", got)
	}
	if got := len(i.linked(word, 0, 0)); got != 1<<20 {
		t.Errorf("%d tasks are read", got)
	}
}
