package golang

import (
	"io"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A reader gives zero for what cannot be read. Unlike vm.Memory it takes spans as long as the list of all goroutines.
type reader struct{ io.ReaderAt }

func (r reader) bytes(addr, size uint64) []byte {
	data := make([]byte, size)
	if _, err := r.ReadAt(data, int64(addr)); err != nil {
		return nil
	}
	return data
}

func (r reader) word(addr uint64) uint64 { return vm.WordAt(r.bytes(addr, 8), 0) }

func (r reader) text(header uint64) string {
	const longest = 64
	return string(r.bytes(r.word(header), min(r.word(header+8), longest)))
}
