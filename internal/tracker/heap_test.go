package tracker

import (
	"maps"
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

// FuzzMappingsOfAHeap takes calls of three bytes each: which, the first page and how many. What is left must be what a table of pages says.
func FuzzMappingsOfAHeap(f *testing.F) {
	f.Add([]byte{0, 10, 9, 1, 12, 2, 0, 13, 40, 2, 15, 3, 1, 0, 11})
	f.Fuzz(func(t *testing.T, calls []byte) {
		const mapping, unmapping, failedMove = 0, 1, 2
		page := int64(os.Getpagesize())
		s := newScene(t, Options{})
		s.exec(1, 1, "program")
		live := map[int64]bool{}
		for id := uint64(1); len(calls) >= 3; id, calls = id+1, calls[3:] {
			call, first, pages := calls[0]%3, 1+int64(calls[1]), 1+int64(calls[2])
			address := uint64(first * page)
			note := func(change capture.HeapChange, address uint64) {
				s.Sample(&capture.Sample{Value: pages * page, Heap: &capture.HeapEvent{Change: change, PID: 1, ID: id, Address: address}})
			}
			switch call {
			case mapping:
				s.mmap(2, 1, id, address, pages*page)
			case unmapping:
				note(capture.HeapUnmapped, address)
			case failedMove:
				note(capture.HeapRemapping, address)
				note(capture.HeapMapped, 0)
				continue
			}
			for i := range pages {
				live[first+i] = call == mapping
			}
		}
		if err := s.EndHeap(func(func(uint64)) error { return nil }); err != nil {
			t.Fatal(err)
		}
		maps.DeleteFunc(live, func(_ int64, isLive bool) bool { return !isLive })
		var left int64
		for _, sample := range s.profile.Samples {
			left += sample.Value
		}
		if want := int64(len(live)) * page; left != want {
			t.Errorf("%d bytes are left, want %d", left, want)
		}
	})
}
