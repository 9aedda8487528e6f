//go:build linux

package bpf

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring reads a BPF ring buffer in place. The library's reader copies each record, and cannot
// look ahead for the rest of a sample.
type ring struct {
	consumerPage, producerPages []byte
	consumed, produced          *atomic.Uint64
	data                        []byte // mapped twice in a row, so that no record wraps
	mask                        uint64
	marked                      uint64
}

func mapRing(fd, size int) (*ring, error) {
	page := os.Getpagesize()
	consumer, err := unix.Mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	producer, err := unix.Mmap(fd, int64(page), page+2*size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(consumer))
	}
	return &ring{
		consumerPage: consumer, producerPages: producer,
		consumed: (*atomic.Uint64)(unsafe.Pointer(&consumer[0])), produced: (*atomic.Uint64)(unsafe.Pointer(&producer[0])),
		data: producer[page:], mask: uint64(size - 1),
	}, nil
}

func (r *ring) batchSize() uint64 { return wakeAt(int(r.mask + 1)) }

func (r *ring) close() error {
	return errors.Join(unix.Munmap(r.consumerPage), unix.Munmap(r.producerPages))
}

// record returns the record at a position and the position of the next. The record is nil if it
// was discarded, or is busy: still being written.
func (r *ring) record(position uint64) (record []byte, next uint64, busy bool) {
	const flags = unix.BPF_RINGBUF_BUSY_BIT | unix.BPF_RINGBUF_DISCARD_BIT
	start := position & r.mask
	header := (*atomic.Uint32)(unsafe.Pointer(&r.data[start])).Load()
	size := uint64(header &^ flags)
	next = position + (unix.BPF_RINGBUF_HDR_SZ+size+7)&^7
	if header&flags != 0 {
		return nil, next, header&unix.BPF_RINGBUF_BUSY_BIT != 0
	}
	return r.data[start+unix.BPF_RINGBUF_HDR_SZ:][:size], next, false
}
