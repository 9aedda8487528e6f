package pclntab

import (
	"os"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// FuzzTable overwrites part of this program's own table: no smaller one is real.
func FuzzTable(f *testing.F) {
	image, err := os.ReadFile(os.Args[0])
	if err != nil {
		f.Fatal(err)
	}
	file, err := elf.Parse("self", image)
	if err != nil {
		f.Skip("this system's programs are not ELF files")
	}
	sound, err := New(file)
	if err != nil {
		f.Fatal(err)
	}
	parts := [][]byte{file.RawData(file.Section(".gopclntab")), sound.names, sound.units, sound.values, sound.funcs, sound.funcs[8*sound.count:], file.BytesAt(sound.goFunc)}
	for part := range parts {
		f.Add(uint8(part), uint16(8), []byte{0xff, 0xff, 0xff, 0x7f})
		f.Add(uint8(part), uint16(40), make([]byte, 64))
	}
	f.Fuzz(func(_ *testing.T, part uint8, offset uint16, patch []byte) {
		place := parts[int(part)%len(parts)]
		place = place[int(offset)%len(place):]
		defer copy(place, slices.Clone(place[:min(len(patch), len(place))]))
		copy(place, patch)
		table, err := New(file)
		if err != nil {
			return
		}
		// The first functions are those whose data the offset can reach.
		table.count = min(table.count, 100)
		namer := table.NewNamer()
		for _, addr := range table.AppendBounds(nil) {
			if function, ok := table.FuncAt(addr); ok {
				function.SPDelta(addr)
				for _, call := range namer.AppendCalls(nil, &function, addr) {
					table.Describe(call.Source)
				}
			}
		}
	})
}
