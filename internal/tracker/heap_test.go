package tracker

import (
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
)

func (s *scene) mmap(at uint64, pid int, id, address uint64, length int64) {
	sample := sampleOf(at, mainOf(pid))
	sample.Value, sample.Heap = length, &capture.HeapEvent{Change: capture.HeapMapping, PID: pid, ID: id}
	s.Sample(sample)
	s.Sample(&capture.Sample{Value: length, Heap: &capture.HeapEvent{Change: capture.HeapMapped, PID: pid, ID: id, Address: address}})
}

func TestMappingsOfAProcessOutliveItsIDAndNotItsProgram(t *testing.T) {
	page := int64(os.Getpagesize())
	const address = 1 << 30
	s := newScene(t, Options{})
	s.exec(10, 1, "parent")
	s.Fork(20, mainOf(1), mainOf(2))
	s.exec(21, 2, "first")
	s.mmap(22, 2, 1, address, 3*page)
	s.Exit(23, mainOf(2))

	s.Fork(30, mainOf(1), mainOf(2))
	s.mmap(31, 2, 2, address, 5*page)
	s.exec(32, 2, "second")
	s.mmap(33, 2, 3, address, 7*page)
	s.Sample(&capture.Sample{Value: page, Heap: &capture.HeapEvent{Change: capture.HeapUnmapped, PID: 2, Address: address}})
	if err := s.EndHeap(func(func(uint64)) error { return nil }); err != nil {
		t.Fatal(err)
	}
	s.want(map[string]int64{"2 first [first]": 3 * page, "2 parent [parent]": 0, "2 second [second]": 6 * page})
	if got := s.profile.TotalAllocated(); got != 15*page {
		t.Errorf("%d bytes were allocated", got)
	}
}
