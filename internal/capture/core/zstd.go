package core

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
)

const maxInflated = 256 << 30

// IsCompressed reports whether data is an ELF file under zstd, as systemd stores cores.
func IsCompressed(data []byte) bool {
	var header zstd.Header
	if header.Decode(data) != nil {
		return false
	}
	decoder, err := newDecoder(data)
	if err != nil {
		return false
	}
	defer decoder.Close()
	magic := make([]byte, len(elf.ELFMAG))
	_, err = io.ReadFull(decoder, magic)
	return err != nil || string(magic) == elf.ELFMAG // Inflate says what is wrong
}

func newDecoder(data []byte) (*zstd.Decoder, error) {
	const largestWindow = 2 << 30 // of "zstd --long=31"
	return zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
}

// Inflate writes a compressed core to an empty file, with holes for its many zeros. A stream that
// is cut short gives a core that is.
func Inflate(out *os.File, data []byte) error {
	decoder, err := newDecoder(data)
	if err != nil {
		return err
	}
	defer decoder.Close()
	block, zeros := make([]byte, 64<<10), make([]byte, 64<<10)
	for size := int64(0); size < maxInflated; {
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
			return fmt.Errorf("its zstd compression is damaged: %w", readErr)
		}
	}
	return errors.New("it decompresses to over 256 GiB; decompress it yourself first")
}
