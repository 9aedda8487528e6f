//go:build linux

package perfevent

import (
	"errors"
	"os"
)

// A ringSet is a ring on each CPU, for one kind of record.
type ringSet struct {
	size   int                // of the next ring to be mapped
	wakeAt func(size int) int // how many unread bytes wake the reader
	byCPU  map[int]*ring
}

func newRingSet(size int, wakeAt func(size int) int) *ringSet {
	return &ringSet{size: size, wakeAt: wakeAt, byCPU: map[int]*ring{}}
}

func wakeAtOnce(int) int          { return 1 }
func wakeAtAnEighth(size int) int { return size / 8 }

// mapRings gives each set a ring on each of the CPUs. All draw on one limit of locked memory, so they
// are mapped together, and the largest is halved until all fit. Of equals, the later one gives way.
func mapRings(sets []*ringSet, cpus []int) error {
	for {
		err := mapAll(sets, cpus)
		if err == nil {
			return nil
		}
		largest := sets[0]
		for _, set := range sets {
			set.unmap(cpus)
			if set.size >= largest.size {
				largest = set
			}
		}
		if !errors.Is(err, errRingRefused) || largest.size <= os.Getpagesize() {
			return err
		}
		largest.size /= 2
	}
}

func mapAll(sets []*ringSet, cpus []int) error {
	for _, set := range sets {
		for _, cpu := range cpus {
			r, err := openRing(cpu, set.size, set.wakeAt(set.size))
			if err != nil {
				return err
			}
			set.byCPU[cpu] = r
		}
	}
	return nil
}

func (set *ringSet) unmap(cpus []int) {
	for _, cpu := range cpus {
		if r := set.byCPU[cpu]; r != nil {
			r.close()
			delete(set.byCPU, cpu)
		}
	}
}

// isDue reports whether any ring holds enough to have woken its reader.
func (set *ringSet) isDue() bool {
	for _, r := range set.byCPU {
		if r.head()-r.tail() >= r.wakeAt {
			return true
		}
	}
	return false
}

// connect sends an event's records to the ring of its CPU.
func (set *ringSet) connect(fd, cpu int) error { return set.byCPU[cpu].connect(fd) }
