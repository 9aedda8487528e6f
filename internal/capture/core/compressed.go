package core

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const maxInflated = 256 << 30

// A compression is one of the ways in which systemd-coredump, or a user, stores a core.
type compression struct {
	name   string
	starts func(data []byte) bool
	// open gives a reader that starts no goroutine, since the data may be a mapped file that shrinks.
	open func(data []byte) (io.Reader, error)
}

var compressions = []compression{
	{"zstd", func(data []byte) bool { return new(zstd.Header).Decode(data) == nil }, func(data []byte) (io.Reader, error) {
		const largestWindow = 2 << 30 // of "zstd --long=31"
		return zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
	}},
	{"lz4", startsWith("\x04\x22\x4d\x18"), func(data []byte) (io.Reader, error) { return lz4.NewReader(bytes.NewReader(data)), nil }},
	{"xz", startsWith("\xfd7zXZ\x00"), openXZ},
	{"gzip", startsWith("\x1f\x8b"), func(data []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(data)) }},
}

func startsWith(magic string) func([]byte) bool {
	return func(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }
}

func compressionOf(data []byte) *compression {
	for i := range compressions {
		if compressions[i].starts(data) {
			return &compressions[i]
		}
	}
	return nil
}

// IsCompressed reports whether data is a compressed ELF file, or too damaged to tell.
func IsCompressed(data []byte) bool {
	c := compressionOf(data)
	if c == nil {
		return false
	}
	magic := make([]byte, len(elf.ELFMAG))
	decoder, err := c.open(data)
	if err == nil {
		_, err = io.ReadFull(decoder, magic)
	}
	return err != nil || string(magic) == elf.ELFMAG // Inflate says what is wrong
}

// Inflate writes a core of which [IsCompressed] holds to an empty file, with holes for its many
// zeros. A stream that is cut short gives a core that is.
func Inflate(out *os.File, data []byte) error { return inflateUpTo(out, data, maxInflated) }

func inflateUpTo(out *os.File, data []byte, limit int64) error {
	c := compressionOf(data)
	damaged := func(err error) error { return fmt.Errorf("its %s compression is damaged: %w", c.name, err) }
	decoder, err := c.open(data)
	if err != nil {
		return damaged(err)
	}
	block, zeros := make([]byte, 64<<10), make([]byte, 64<<10)
	for size := int64(0); size < limit; {
		n, readErr := io.ReadFull(decoder, block)
		if !bytes.Equal(block[:n], zeros[:n]) {
			if _, err := out.WriteAt(block[:n], size); err != nil {
				return fmt.Errorf("there is no room to decompress it; set TMPDIR to a larger folder: %w", err)
			}
		}
		size += int64(n)
		switch {
		case readErr == nil:
		case size > 0 && (errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF)):
			return out.Truncate(size)
		default:
			return damaged(readErr)
		}
	}
	return fmt.Errorf("it decompresses to over %d GiB; decompress it yourself first", limit>>30)
}
