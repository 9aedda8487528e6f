//go:build linux

package perfevent

import (
	"encoding/binary"
	"errors"
	"os"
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
}

// rings holds a ring for each CPU, by its number.
type rings map[int]*ring

// openRings maps the largest rings up to size that the limit on locked memory allows. A ring wakes
// its reader when wakeAt(size) bytes wait.
func openRings(cpus []int, size int, wakeAt func(size int) int) (rings, error) {
	const smallest = 128 << 10 // two samples
	for ; ; size /= 2 {
		all, err := rings{}, error(nil)
		for _, cpu := range cpus {
			var r *ring
			if r, err = openRing(cpu, size, wakeAt(size)); err != nil {
				break
			}
			all[cpu] = r
		}
		if err == nil {
			return all, nil
		}
		all.close()
		if !errors.Is(err, errRingRefused) || size <= smallest {
			return nil, err
		}
	}
}

var errRingRefused = errors.New("the kernel will not lock memory for a sample buffer; end other profilers or raise 'ulimit -l'")

// openRing maps a ring through an idle event on our own process. One on a target's thread would
// hang up when that thread ended, though others still write to the ring.
func openRing(cpu, size, wakeAt int) (*ring, error) {
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits = attr.Bits&^unix.PerfBitInherit | unix.PerfBitDisabled | unix.PerfBitWatermark | unix.PerfBitExcludeKernel
	attr.Wakeup = uint32(wakeAt)
	fd, err := unix.PerfEventOpen(&attr, os.Getpid(), cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, explain(err)
	}
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, errRingRefused
	}
	return &ring{fd: fd, wakeAt: uint64(wakeAt), memory: memory, meta: (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0])), data: memory[page:]}, nil
}

func (all rings) close() {
	for _, r := range all {
		_ = unix.Munmap(r.memory)
		_ = unix.Close(r.fd)
	}
}

func (all rings) descriptors() []int {
	var fds []int
	for _, r := range all {
		fds = append(fds, r.fd)
	}
	return fds
}

// isDue reports whether any holds enough to have woken its reader.
func (all rings) isDue() bool {
	for _, r := range all {
		if r.head()-r.tail() >= r.wakeAt {
			return true
		}
	}
	return false
}

// connect sends an event's records to the ring of its CPU.
func (all rings) connect(fd, cpu int) error {
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, all[cpu].fd)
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
