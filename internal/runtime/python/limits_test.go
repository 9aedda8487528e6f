package python

import (
	"bytes"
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

// uniform is memory in which each word has the same value.
type uniform uint64

func (u uniform) ReadAt(data []byte, _ int64) (int, error) {
	return copy(data, bytes.Repeat(binary.LittleEndian.AppendUint64(nil, uint64(u)), len(data)/word+1)), nil
}

func TestEntriesPastTheLimitAreNotRead(t *testing.T) {
	for length, want := range map[uniform]int{16_383: 16_383, 16_385: 16_384} {
		o := objects{fields: &layout{minor: 10}, Memory: vm.Memory{ReaderAt: length}}
		entries := 0
		for range o.dict(word) {
			entries++
		}
		if items := len(o.tuple(word)); items != want || entries != want {
			t.Errorf("of %d, %d are read from a tuple and %d from a dictionary", length, items, entries)
		}
	}
}
