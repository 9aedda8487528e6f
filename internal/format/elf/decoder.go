package elf

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/truestack-dev/truestack/internal/format/deflate"
)

// A decoder decompresses one section, as [deflate.Decoder] does.
type decoder interface {
	Fill(out []byte, end int, compressed []byte) (written int, err error)
}

func newDecoder(method elf.CompressionType) (decoder, error) {
	switch method {
	case elf.COMPRESS_ZLIB:
		return &zlibDecoder{}, nil
	case elf.COMPRESS_ZSTD:
		return &zstdDecoder{}, nil
	}
	return nil, fmt.Errorf("unknown method %d", method)
}

// A zlibDecoder ignores the checksum, which comes last, and so is of no use to a reader that stops early.
type zlibDecoder struct {
	stream *deflate.Decoder // large, and many sections are never read
}

func (z *zlibDecoder) Fill(out []byte, end int, compressed []byte) (int, error) {
	const headerSize = 2
	if z.stream == nil {
		z.stream = &deflate.Decoder{}
	}
	return z.stream.Fill(out, end, compressed[min(headerSize, len(compressed)):])
}

// A zstdDecoder starts no goroutine, so it needs no closing.
type zstdDecoder struct {
	input   bytes.Reader
	stream  *zstd.Decoder
	written int
}

func (z *zstdDecoder) Fill(out []byte, end int, compressed []byte) (_ int, err error) {
	consumed := z.input.Size() - int64(z.input.Len())
	z.input.Reset(compressed)
	_, _ = z.input.Seek(consumed, io.SeekStart) // only a negative position fails
	if z.stream == nil {
		z.stream, err = zstd.NewReader(&z.input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(alwaysInflated))
		if err != nil {
			return 0, err
		}
	}
	n, err := io.ReadFull(z.stream, out[z.written:end])
	z.written += n
	return z.written, err
}
