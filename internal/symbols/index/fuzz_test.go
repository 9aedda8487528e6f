package index

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// FuzzIndex gives its input the right checksums, since they would otherwise stop every change.
func FuzzIndex(f *testing.F) {
	outer, inner := source.NewFunction("_Z5outerv", nil), source.NewFunction("inner", nil)
	var bounds []uint64
	for i := range uint64(24) {
		bounds = append(bounds, i*i)
	}
	seed, err := Build(Fingerprint{}, slices.Clone(bounds), func(addr uint64) []source.Frame {
		at := dwarf.Position{File: "a.c", Line: uint32(addr), Column: 3}
		return []source.Frame{{Function: inner, Position: at}, {Function: outer, Position: at}}[addr%5%3:]
	})
	if err != nil {
		f.Fatal(err)
	}
	sound, err := Parse(seed, Fingerprint{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sound.data, uint64(100))
	f.Fuzz(func(t *testing.T, body []byte, addr uint64) {
		data := slices.Clone(body)
		for page := range slices.Chunk(body, pageSize) {
			data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(page))
		}
		x, err := Parse(data, Fingerprint{})
		if err != nil {
			return
		}
		for _, addr := range append(slices.Clip(bounds), addr) {
			frames, err := x.AppendFrames(nil, addr)
			if err != nil && len(frames) > 0 {
				t.Fatalf("%#x has frames from a damaged index", addr)
			}
			for _, frame := range frames {
				frame.Symbol(true)
			}
		}
	})
}
