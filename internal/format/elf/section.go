package elf

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Section is a section header.
type Section struct {
	Name               string
	Type               elf.SectionType
	Flags              elf.SectionFlag
	Addr, Offset, Size uint64
	Link, Info         uint32
}

func (f *File) parseSection(r wire.Reader) (s Section, name uint32, ok bool) {
	word := f.WordSize
	name = r.U32()
	s.Type, s.Flags = elf.SectionType(r.U32()), elf.SectionFlag(r.Uint(word))
	s.Addr, s.Offset, s.Size = r.Uint(word), r.Uint(word), r.Uint(word)
	s.Link, s.Info = r.U32(), r.U32()
	r.Skip(2 * uint64(word)) // alignment, and the size of an entry
	return s, name, !r.Failed()
}

func (f *File) parseSections(table headerTable, namesIndex uint32) {
	namesSection, _, ok := f.parseSection(table.entry(f.Data, uint64(namesIndex)))
	if !ok || table.offset == 0 {
		return
	}
	// One copy of the table keeps the names valid after Close, however they overlap.
	names := string(f.RawData(&namesSection))
	for i := range table.count {
		s, name, ok := f.parseSection(table.entry(f.Data, i))
		if !ok {
			return
		}
		if int(name) < len(names) {
			const longestName = 1024
			s.Name, _, _ = strings.Cut(names[name:min(int(name)+longestName, len(names))], "\x00")
		}
		f.Sections = append(f.Sections, s)
	}
}

// Section returns the first section of that name that has bytes in the file, or nil. A debug
// section is also found under its old compressed name.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		s := &f.Sections[i]
		if s.Type != elf.SHT_NOBITS && (s.Name == name || strings.HasPrefix(s.Name, ".zdebug") && "."+s.Name[2:] == name) {
			return s
		}
	}
	return nil
}

// RawData returns a section's bytes as they are stored, or nil if the file does not hold them all.
func (f *File) RawData(s *Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	return wire.Slice(f.Data, s.Offset, s.Size)
}

// SectionData returns the contents of the named section, or nil if there is none. A compressed
// section is inflated once.
func (f *File) SectionData(name string) ([]byte, error) {
	s := f.Section(name)
	if s == nil {
		return nil, nil
	}
	if !s.compressed() {
		contents, err := f.Contents(s, &Inflater{})
		return contents.data, err
	}
	once, _ := f.inflated.LoadOrStore(s, sync.OnceValues(func() ([]byte, error) {
		contents, err := f.Contents(s, &Inflater{})
		if err != nil {
			return nil, err
		}
		defer contents.Close()
		if contents.Size() > alwaysInflated {
			return nil, fmt.Errorf("cannot decompress %s: it claims over 256 MiB", s.describe(f))
		}
		data := contents.Upto(contents.Size())
		if contents.Err() == nil {
			return bytes.Clone(data), nil
		}
		return nil, contents.Err()
	}))
	return once.(func() ([]byte, error))()
}

func (s *Section) compressed() bool {
	return s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug")
}
