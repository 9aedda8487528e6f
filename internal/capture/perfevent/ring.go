//go:build linux

package perfevent

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring is one CPU's buffer of records.
type ring struct {
	fd     int
	memory []byte
	meta   *unix.PerfEventMmapPage
	wakeAt uint64 // unread bytes
	data   []byte // its length is a power of two

	writers      []int  // the events that write to it
	retiredDrops uint64 // of writers that have been closed
}

var errRingRefused = errors.New("the kernel will not lock even a few pages for a sample buffer; end this user's other profilers, or raise 'ulimit -l'")

// openRing maps a ring through an idle event on our own process. One on a target's thread would
// hang up when that thread ended, though others still write to the ring.
func openRing(cpu, size, wakeAt int) (*ring, error) {
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits = attr.Bits&^unix.PerfBitInherit | unix.PerfBitDisabled | unix.PerfBitWatermark | unix.PerfBitExcludeKernel
	attr.Wakeup = uint32(wakeAt)
	return mapRing(&attr, os.Getpid(), cpu, size)
}

func mapRing(attr *unix.PerfEventAttr, tid, cpu, size int) (*ring, error) {
	fd, err := unix.PerfEventOpen(attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, explain(err)
	}
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, errRingRefused
	}
	meta := (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0]))
	return &ring{fd: fd, wakeAt: uint64(attr.Wakeup), memory: memory, meta: meta, data: memory[page:]}, nil
}

func (r *ring) close() {
	_ = unix.Munmap(r.memory)
	_ = unix.Close(r.fd)
}

// connect sends an event's records to the ring.
func (r *ring) connect(fd int) error {
	r.writers = append(r.writers, fd)
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd)
}

// retire keeps what the chosen writers have dropped. Call it before they are closed.
func (r *ring) retire(closing map[int]bool) {
	r.writers = slices.DeleteFunc(r.writers, func(fd int) bool {
		if closing[fd] {
			r.retiredDrops += dropsOf(fd)
		}
		return closing[fd]
	})
}

// countsDrops reports whether an event can be asked how many records it has dropped, as from Linux 6.0.
// Otherwise the kernel tells only with the next record that fits, which may never come.
var countsDrops = sync.OnceValue(func() bool {
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitDisabled | unix.PerfBitExcludeKernel
	attr.Read_format = unix.PERF_FORMAT_LOST
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	return err == nil && unix.Close(fd) == nil
})

func dropsOf(fd int) uint64 {
	if !countsDrops() {
		return 0
	}
	drops, _ := readSecondWord(fd) // an open event can be read
	return drops
}

// drops returns how many records have found no room, if the kernel counts them.
func (r *ring) drops() uint64 {
	total := r.retiredDrops
	for _, fd := range r.writers {
		total += dropsOf(fd)
	}
	return total
}

func (r *ring) head() uint64            { return atomic.LoadUint64(&r.meta.Data_head) }
func (r *ring) tail() uint64            { return r.meta.Data_tail }
func (r *ring) release(position uint64) { atomic.StoreUint64(&r.meta.Data_tail, position) }

// word returns the eight bytes at an aligned position, which never wrap around the ring's end.
func (r *ring) word(position uint64) uint64 {
	return binary.LittleEndian.Uint64(r.data[position&uint64(len(r.data)-1):])
}

// A header starts every record.
type header struct {
	kind uint32
	misc uint16
	size uint64
}

const headerSize = 8

func (r *ring) header(position uint64) header {
	word := r.word(position)
	return header{kind: uint32(word), misc: uint16(word >> 32), size: max(word>>48, headerSize)}
}

// bytes returns size bytes at a position, in two parts if they wrap around the ring's end.
func (r *ring) bytes(position, size uint64) (first, second []byte) {
	first = r.data[position&uint64(len(r.data)-1):]
	if size <= uint64(len(first)) {
		return first[:size], nil
	}
	return first, r.data[:size-uint64(len(first))]
}
