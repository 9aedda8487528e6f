package exidx_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/exidx"
)

// FuzzTable puts the index first in the image, so that its entries can point to the rest.
func FuzzTable(f *testing.F) {
	const start = 0x1000
	inline := []byte{0x20, 0, 0, 0, 0xb0, 0xb0, 0xa8, 0x80} // pop {r4, lr}
	external := []byte{0x28, 0, 0, 0, 4, 0, 0, 0, 0x08, 0x84, 0x01, 0x81, 0xb0, 0xb0, 0x02, 0xb2}
	f.Add(append(inline, external...), uint8(2))
	f.Fuzz(func(t *testing.T, image []byte, entries uint8) {
		table := exidx.New(image[:min(len(image), 8*int(entries))], start, arch.Bytes{Data: image, Start: start})
		for addr := uint64(start); addr < start+256; addr += 8 {
			if first, end := table.Bounds(addr); table.Rule(addr) != nil && (addr < first || addr >= end) {
				t.Errorf("%#x has the rule of %#x to %#x", addr, first, end)
			}
		}
	})
}
