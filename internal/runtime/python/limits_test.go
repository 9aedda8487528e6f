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
	// Each interpreter has endless threads, and each of those endless tasks.
	i.tasks = &taskOffsets{}
	if tasks, isCut := i.listTasks(nil); len(tasks) != 1<<20 || !isCut {
		t.Errorf("%d tasks are read; cut: %t", len(tasks), isCut)
	}
}
