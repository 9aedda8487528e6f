package elf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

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
	data       []byte // what is ready
	compressed []byte
	inflation  *inflation // nil unless it is compressed
	err        error
}

// Contents opens a section. The result is empty if s is nil or there is an error.
func (f *File) Contents(s *Section, inflater *Inflater) (Contents, error) {
	raw := f.RawData(s)
	switch {
	case s == nil:
		return Contents{}, nil
	case raw == nil && s.Size > 0:
		return Contents{}, fmt.Errorf("%s lies beyond the end of the file", s.describe(f))
	case !s.compressed():
		return Contents{data: raw}, nil
	}
	method := elf.COMPRESS_ZLIB
	r := wire.NewReader(raw)
	var size uint64
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		method, size = elf.CompressionType(uint32(r.Uint(f.WordSize))), r.Uint(f.WordSize)
		r.Skip(uint64(f.WordSize)) // alignment
	} else if header := r.Bytes(12); bytes.HasPrefix(header, []byte("ZLIB")) {
		size = binary.BigEndian.Uint64(header[4:])
	} else {
		return Contents{data: raw}, nil
	}
	var c Contents
	var err error
	switch {
	case r.Failed() || size > maxInflated:
		err = errors.New("its header is damaged or claims over 4 GiB")
	case size > max(alwaysInflated, maxRatio*s.Size):
		err = errors.New("it claims over 256 MiB, and over 100 times its own size")
	case size > 0:
		c.inflation, err = inflater.join(f, s, method, size)
	}
	if err != nil {
		return Contents{}, fmt.Errorf("cannot decompress %s: %w", s.describe(f), err)
	}
	c.compressed = r.Rest()
	return c, nil
}

func (s *Section) describe(f *File) string { return fmt.Sprintf("section %s of %s", s.Name, f.Path) }

// Size returns the size that the section claims to have.
func (c *Contents) Size() uint64 {
	if c.inflation != nil {
		return uint64(len(c.inflation.whole))
	}
	return uint64(len(c.data))
}

// Inflated returns how many bytes have been decompressed.
func (c *Contents) Inflated() uint64 {
	if c.inflation != nil {
		return uint64(len(c.data))
	}
	return 0
}

// Upto returns the section from its start: at least as far as end, if there is that much.
func (c *Contents) Upto(end uint64) []byte {
	if end > uint64(len(c.data)) && c.inflation != nil && c.err == nil {
		c.data, c.err = c.inflation.upto(end, c.compressed)
	}
	return c.data
}

// Err reports why a compressed section ended before its claimed size.
func (c *Contents) Err() error { return c.err }

// Close frees what was inflated. No bytes that Upto returned may be used afterwards.
func (c *Contents) Close() {
	if c.inflation != nil {
		c.inflation.leave()
	}
	*c = Contents{}
}
