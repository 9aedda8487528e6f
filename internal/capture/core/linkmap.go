package core

import (
	"bytes"
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Library is an entry of the dynamic linker's list.
type Library struct {
	Path          string
	Bias, Dynamic uint64
}

// Libraries reads the dynamic linker's list, given the address of the program's dynamic section.
// It is for cores that do not list their files.
func (m *Memory) Libraries(dynamic uint64) []Library {
	const maxTags, maxLibraries = 1024, 1 << 14
	size := uint64(m.Core.Machine.WordSize())
	word := func(addr, index uint64) uint64 {
		data := make([]byte, size)
		_, _ = m.ReadAt(data, int64(addr+index*size)) // zero ends every list
		r := wire.NewReader(data)
		return r.Uint(int(size))
	}
	var entry uint64
	for i := uint64(0); i < maxTags && word(dynamic, 2*i) != 0; i++ {
		if word(dynamic, 2*i) == uint64(elf.DT_DEBUG) {
			entry = word(word(dynamic, 2*i+1), 1) // r_debug.r_map
		}
	}
	var libraries []Library
	for seen := map[uint64]bool{0: true}; !seen[entry] && len(seen) <= maxLibraries; entry = word(entry, 3) {
		seen[entry] = true
		library := Library{Bias: word(entry, 0), Path: m.Path(word(entry, 1)), Dynamic: word(entry, 2)}
		if library.Path != "" && library.Dynamic != dynamic {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// Path returns the file name at addr, or "".
func (m *Memory) Path(addr uint64) string {
	data := make([]byte, 4096)
	n, _ := m.ReadAt(data, int64(addr)) // it may end near the end of a mapping
	return string(data[:max(0, bytes.IndexByte(data[:n], 0))])
}
