//go:build linux

package perfevent

import (
	"errors"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// IDInRecords returns what the record of a mapping calls a file, by mapping it. On some kernels that
// is the layer below an overlay, which neither stat nor /proc shows.
func IDInRecords(file *os.File) (capture.FileID, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := newAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits = attr.Bits&^unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitMmapData | unix.PerfBitMmap2
	r, err := mapRing(&attr, 0, -1, 2*os.Getpagesize())
	if err != nil {
		return capture.FileID{}, err
	}
	defer r.close()
	position := r.head() // past the record of the ring itself
	page, err := unix.MmapPtr(int(file.Fd()), 0, nil, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return capture.FileID{}, err
	}
	defer func() { _ = unix.MunmapPtr(page, 1) }()
	for ; position < r.head(); position += r.header(position).size {
		c := change{header: r.header(position)}
		c.body = slices.Concat(r.bytes(position+headerSize, c.size-headerSize))
		if _, m := c.record().Mapping(); c.kind == unix.PERF_RECORD_MMAP2 && m.Start == uint64(uintptr(page)) {
			return m.File, nil
		}
	}
	return capture.FileID{}, errors.New("the kernel made no record of a mapping")
}
