package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// openXZ looks at the blocks first, since the library sets aside whatever window each one claims, up to 4 GiB.
// Their headers start at multiples of four and have a checksum, so they can be found with no decoding.
func openXZ(data []byte) (io.Reader, error) {
	for rest := data; len(rest) > 4; rest = rest[4:] {
		if claimsHugeWindow(rest) {
			return nil, errors.New("its window is over 64 MiB; if it is whole, decompress it yourself first")
		}
	}
	return xz.NewReader(bytes.NewReader(data))
}

// claimsHugeWindow reports whether data starts with the header of a block that needs more than "xz -9" does.
func claimsHugeWindow(data []byte) bool {
	const hasPackedSize, hasSize, lzma2, windowOf64MiB = 0x40, 0x80, 0x21, 28
	size, flags := 4*int(data[0]), data[1] // the size is without the checksum
	if size == 0 || size+4 > len(data) || flags&^(hasPackedSize|hasSize) != 0 {
		return false
	}
	r := wire.NewReader(data[2:size])
	if flags&hasPackedSize != 0 {
		r.ULEB()
	}
	if flags&hasSize != 0 {
		r.ULEB()
	}
	filter, _, window := r.ULEB(), r.U8(), r.U8()
	return filter == lzma2 && window > windowOf64MiB && crc32.ChecksumIEEE(data[:size]) == binary.LittleEndian.Uint32(data[size:])
}
