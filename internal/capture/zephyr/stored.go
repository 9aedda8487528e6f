package zephyr

import (
	"bytes"
	"errors"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// hasHeader reports whether data starts as a binary coredump does.
func hasHeader(data []byte) bool {
	return len(data) >= headerSize && bytes.HasPrefix(data, []byte("ZE")) && data[3] == 0
}

func isPartition(data []byte) bool { return bytes.HasPrefix(data, []byte("CD\x01\x00")) }

// parsePartition takes a copy of the flash that a device has stored its coredump in. The header
// there is padded to the size of a write, which it does not state.
func (c *Coredump) parsePartition(partition []byte) error {
	const shortestHeader, largestWrite, logBitsAt = 16, 4096, 6
	start := shortestHeader
	for start < len(partition) && !hasHeader(partition[start:]) && start <= largestWrite {
		start += 4
	}
	if start >= len(partition) || start > largestWrite {
		return errors.New("it has the header of a flash partition, but no coredump after that")
	}
	data, wordSize := partition[start:], 4
	if data[logBitsAt] == 6 {
		wordSize = 8
	}
	r := wire.At(partition, 4)
	size, _, checksum, failure := r.Uint(wordSize), r.U16(), r.U16(), int32(r.U32())
	data = data[:min(size, uint64(len(data)))]
	var sum uint16
	for _, b := range data {
		sum += uint16(b)
	}
	switch {
	case failure != 0:
		c.notef("the device had the error %d as it stored the coredump, so that may be cut short", failure)
	case uint64(len(data)) < size:
		c.notef("the copy of the partition ends before its coredump does")
	case sum != checksum:
		c.notef(checksumDiffers)
	}
	return c.parse(data)
}
