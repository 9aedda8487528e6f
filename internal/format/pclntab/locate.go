package pclntab

import (
	"bytes"
	stdelf "debug/elf"
	"encoding/binary"
	"iter"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

func holdsGo(file *elf.File) bool {
	if file.Section(".gopclntab") != nil || file.Section(".go.buildinfo") != nil {
		return true
	}
	for note := range file.Notes() {
		if note.Owner == "Go" {
			return true
		}
	}
	return false
}

// An image reads a file's pointers as they would be after loading it at its own addresses.
type image struct {
	*elf.File
	// Some linkers leave a pointer zero in the file and give its value only in a relocation.
	addends func() map[uint64]uint64
}

func newImage(file *elf.File) *image {
	return &image{File: file, addends: sync.OnceValue(func() map[uint64]uint64 {
		addends := map[uint64]uint64{}
		for section := range file.RelocationSections() {
			if section.Type != stdelf.SHT_RELA {
				continue
			}
			for r := range file.Relocations(section) {
				addends[r.Slot] = r.Addend
			}
		}
		return addends
	})}
}

func (m *image) pointer(addr uint64) uint64 {
	r := wire.NewReader(m.BytesAt(addr))
	if value := r.Uint(m.WordSize); value != 0 {
		return value
	}
	return m.addends()[addr]
}

// headerCandidates yields the addresses where the table may start. An external linker can merge
// its section into another, so it may have to be found by its magic number.
func (m *image) headerCandidates() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
			if section := m.Section(name); section != nil {
				yield(section.Addr)
				return
			}
		}
		// Each false candidate costs a search for module data, and a real file has next to none.
		const maxCandidates = 32
		for _, magic := range []uint32{magic120, magic118} {
			tried := 0
			for addr := range m.occurrences(append(binary.LittleEndian.AppendUint32(nil, magic), 0, 0), 0) {
				header := wire.At(m.BytesAt(addr), 7)
				if int(header.U8()) != m.WordSize {
					continue
				}
				tried++
				if tried > maxCandidates || !yield(addr) {
					return
				}
			}
		}
	}
}

// findModuleData returns the address of the runtime's moduledata, which starts with pointers to
// the table and to its names.
func (m *image) findModuleData(header, names uint64) (uint64, bool) {
	matches := func(addr uint64) bool {
		return m.pointer(addr) == header && m.pointer(addr+uint64(m.WordSize)) == names
	}
	if section := m.Section(".go.module"); section != nil {
		return section.Addr, matches(section.Addr)
	}
	for addr := range m.occurrences(binary.LittleEndian.AppendUint64(nil, header)[:m.WordSize], stdelf.PF_W) {
		if matches(addr) {
			return addr, true
		}
	}
	for addr, value := range m.addends() {
		if value == header && matches(addr) {
			return addr, true
		}
	}
	return 0, false
}

// occurrences yields the aligned addresses of a pattern in the segments that have the given flags.
func (m *image) occurrences(pattern []byte, flags stdelf.ProgFlag) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := range m.Segments {
			segment := &m.Segments[i]
			if segment.Type != stdelf.PT_LOAD || segment.Flags&flags != flags {
				continue
			}
			data := m.SegmentData(segment)
			for offset := 0; ; offset++ {
				n := bytes.Index(data[offset:], pattern)
				if n < 0 {
					break
				}
				offset += n
				if addr := segment.Addr + uint64(offset); addr%4 == 0 && !yield(addr) {
					return
				}
			}
		}
	}
}
