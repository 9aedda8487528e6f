package elf

import (
	"errors"
	"io"
	"slices"
)

// ParseLoaded parses an image that was put together from a process's memory, with each segment at
// its file offset. Section headers are not loaded, so whatever stands in their place is ignored.
func ParseLoaded(path string, data []byte) (*File, error) {
	f, err := Parse(path, data)
	if err == nil {
		f.Sections = nil
	}
	return f, err
}

// A Piece is a part of a file that a process has mapped.
type Piece struct{ Addr, Offset, Size uint64 }

// Assemble puts a file of at most limit bytes together from its pieces in memory, which are in
// address order. That gives its unwind tables, and the build ID by which its debug file is found.
func Assemble(path string, memory io.ReaderAt, pieces []Piece, limit uint64) (*File, error) {
	var size uint64
	for _, p := range pieces {
		if p.Offset > limit || p.Size > limit-p.Offset {
			return nil, errors.New("its image is too large")
		}
		size = max(size, p.Offset+p.Size)
	}
	data := make([]byte, size)
	// Where segments share a page, the first holds it as the file did and later ones are relocated.
	for _, p := range slices.Backward(pieces) {
		_, _ = memory.ReadAt(data[p.Offset:][:p.Size], int64(p.Addr)) // gaps between segments are unreadable
	}
	return ParseLoaded(path, data)
}
