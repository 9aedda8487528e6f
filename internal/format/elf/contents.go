package elf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A compressed section may claim up to alwaysInflated bytes or, up to maxInflated, maxRatio times its
// own size. Real debug data shrinks to between a third and a twentieth.
const (
	alwaysInflated = 256 << 20
	maxInflated    = 4 << 30
	maxRatio       = 100
)

// Contents is the bytes of a section. A compressed one is inflated only as far as it is read, into
// memory that Close gives back at once. The zero value is empty. It is not safe for concurrent use.
type Contents struct {
	data  []byte // what is ready
	whole []byte // for a compressed section, room for all of it

	name       string
	method     elf.CompressionType
	compressed []byte
	stream     io.ReadCloser
	err        error
}

// Contents opens a section. The result is empty if s is nil or there is an error.
func (f *File) Contents(s *Section) (Contents, error) {
	raw := f.RawData(s)
	switch {
	case s == nil:
		return Contents{}, nil
	case raw == nil && s.Size > 0:
		return Contents{}, fmt.Errorf("section %s of %s lies beyond the end of the file", s.Name, f.Path)
	case !s.compressed():
		return Contents{data: raw}, nil
	}
	c := Contents{name: fmt.Sprintf("section %s of %s", s.Name, f.Path), method: elf.COMPRESS_ZLIB}
	r := wire.NewReader(raw)
	var size uint64
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		c.method, size = elf.CompressionType(uint32(r.Uint(f.WordSize))), r.Uint(f.WordSize)
		r.Skip(uint64(f.WordSize)) // alignment
	} else if header := r.Bytes(12); bytes.HasPrefix(header, []byte("ZLIB")) {
		size = binary.BigEndian.Uint64(header[4:])
	} else {
		return Contents{data: raw}, nil
	}
	var err error
	switch {
	case r.Failed() || size > maxInflated:
		err = errors.New("its header is damaged or claims over 4 GiB")
	case size > max(alwaysInflated, maxRatio*s.Size):
		err = errors.New("it claims over 256 MiB, and over 100 times its own size")
	case size > 0:
		c.whole, err = mapped.Reserve(int(size))
	}
	if err != nil {
		return Contents{}, fmt.Errorf("cannot decompress %s: %w", c.name, err)
	}
	c.compressed = r.Rest()
	return c, nil
}

// Size returns the size that the section claims to have.
func (c *Contents) Size() uint64 { return uint64(max(len(c.data), len(c.whole))) }

// Inflated returns how many bytes have been decompressed.
func (c *Contents) Inflated() uint64 { return uint64(min(len(c.data), len(c.whole))) }

// Upto returns the section from its start: at least as far as end, if there is that much.
func (c *Contents) Upto(end uint64) []byte {
	if end > uint64(len(c.data)) && len(c.data) < len(c.whole) {
		c.inflate(end)
	}
	return c.data
}

// Err reports why a compressed section ended before its claimed size.
func (c *Contents) Err() error { return c.err }

func (c *Contents) inflate(end uint64) {
	if c.err != nil {
		return
	}
	var err error
	if c.stream == nil {
		c.stream, err = c.openStream()
	}
	if err == nil {
		const step = 32 << 10
		ready, n := len(c.data), 0
		n, err = io.ReadFull(c.stream, c.whole[ready:min(min(end, c.Size())+step, c.Size())])
		c.data = c.whole[:ready+n]
	}
	if err != nil {
		c.err = fmt.Errorf("cannot decompress %s: %w", c.name, err)
	}
	if err != nil || len(c.data) == len(c.whole) {
		c.closeStream()
	}
}

func (c *Contents) openStream() (io.ReadCloser, error) {
	switch c.method {
	case elf.COMPRESS_ZLIB:
		// The checksum that zlib adds comes last, so it is of no use to a reader that stops early.
		const zlibHeaderSize = 2
		return flate.NewReader(bytes.NewReader(c.compressed[min(zlibHeaderSize, len(c.compressed)):])), nil
	case elf.COMPRESS_ZSTD:
		decoder, err := zstd.NewReader(bytes.NewReader(c.compressed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(alwaysInflated))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("unknown method %d", c.method)
}

func (c *Contents) closeStream() {
	if c.stream != nil {
		_ = c.stream.Close()
		c.stream = nil
	}
}

// Close frees what was inflated. No bytes that Upto returned may be used afterwards.
func (c *Contents) Close() {
	c.closeStream()
	if c.whole != nil {
		_ = mapped.Release(c.whole)
	}
	*c = Contents{}
}
