// Package elf reads little-endian ELF files in place. Unlike debug/elf it copies nothing, and it
// makes do with what a damaged or cut file still has.
package elf

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// ErrNotELF reports a file of some other format.
var ErrNotELF = errors.New("it is not an ELF file")

// A File is a parsed ELF image. It is safe for concurrent use. Reading one that came from [Open]
// or [FromMapped] needs a [mapped.Guard].
type File struct {
	Path     string
	Data     []byte
	Type     elf.Type
	Machine  elf.Machine
	WordSize int
	Entry    uint64
	Segments []Segment
	Sections []Section // empty if the section headers are missing or damaged

	mapping  *mapped.File
	inflated sync.Map // *Section to func() ([]byte, error)
	sought   sync.Map // a name to its soughtSymbol
}

// A Segment is a program header.
type Segment struct {
	Type                                   elf.ProgType
	Flags                                  elf.ProgFlag
	Offset, Addr, FileSize, MemSize, Align uint64
}

// Open maps and parses the file at path.
func Open(path string) (*File, error) {
	mapping, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	return FromMapped(path, mapping)
}

// FromMapped parses a mapped file, and owns it from then on, even if it fails.
func FromMapped(path string, mapping *mapped.File) (f *File, err error) {
	fault := mapped.Guard(func() { f, err = Parse(path, mapping.Data) })
	if fault != nil {
		err = fmt.Errorf("cannot read %s: %w", path, fault)
	}
	if err != nil {
		_ = mapping.Close()
		return nil, err
	}
	f.mapping = mapping
	return f, nil
}

// Parse parses an image in memory. The path only names it.
func Parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, Data: data}
	if err := f.parseHeaders(); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return f, nil
}

// Changed reports whether the file has been written since it was opened.
func (f *File) Changed() bool { return f.mapping != nil && f.mapping.Changed() }

// ModTime returns when the file was last written before it was opened, or zero for an image in memory.
func (f *File) ModTime() time.Time {
	if f.mapping == nil {
		return time.Time{}
	}
	return f.mapping.Info().ModTime()
}

// Info describes the file as it was when it was opened. It is nil for an image in memory.
func (f *File) Info() fs.FileInfo {
	if f.mapping == nil {
		return nil
	}
	return f.mapping.Info()
}

// Close unmaps the file. No bytes that it returned may be used afterwards.
func (f *File) Close() error {
	if f.mapping == nil {
		return nil
	}
	return f.mapping.Close()
}

func (f *File) parseHeaders() error {
	if len(f.Data) < elf.EI_NIDENT || !bytes.HasPrefix(f.Data, []byte(elf.ELFMAG)) {
		return ErrNotELF
	}
	switch elf.Class(f.Data[elf.EI_CLASS]) {
	case elf.ELFCLASS32:
		f.WordSize = 4
	case elf.ELFCLASS64:
		f.WordSize = 8
	default:
		return errors.New("its ELF class is neither 32 nor 64 bits")
	}
	if elf.Data(f.Data[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return errors.New("only little-endian ELF files are supported")
	}
	r := wire.At(f.Data, elf.EI_NIDENT)
	f.Type, f.Machine = elf.Type(r.U16()), elf.Machine(r.U16())
	r.Skip(4) // version
	f.Entry = r.Uint(f.WordSize)
	segments, sections := headerTable{offset: r.Uint(f.WordSize)}, headerTable{offset: r.Uint(f.WordSize)}
	r.Skip(6) // flags, header size
	segments.entrySize, segments.count = uint64(r.U16()), uint64(r.U16())
	sections.entrySize, sections.count = uint64(r.U16()), uint64(r.U16())
	namesIndex := uint32(r.U16())
	if r.Failed() {
		return errors.New("its ELF header is cut short")
	}
	// Counts that overflow the ELF header are kept in the first section header.
	if first, _, ok := f.parseSection(sections.entry(f.Data, 0)); ok && sections.offset != 0 {
		if sections.count == 0 {
			sections.count = first.Size
		}
		if segments.count == 0xffff {
			segments.count = uint64(first.Info)
		}
		if namesIndex == uint32(elf.SHN_XINDEX) {
			namesIndex = first.Link
		}
	}
	f.parseSegments(segments)
	f.parseSections(sections, namesIndex)
	return nil
}

type headerTable struct{ offset, entrySize, count uint64 }

func (t headerTable) entry(data []byte, i uint64) wire.Reader {
	return wire.NewReader(wire.Slice(data, t.offset+i*t.entrySize, t.entrySize))
}

func (f *File) parseSegments(table headerTable) {
	word := f.WordSize
	for i := range table.count {
		r := table.entry(f.Data, i)
		s := Segment{Type: elf.ProgType(r.U32())}
		if word == 8 {
			s.Flags = elf.ProgFlag(r.U32())
		}
		s.Offset, s.Addr = r.Uint(word), r.Uint(word)
		r.Skip(uint64(word)) // physical address
		s.FileSize, s.MemSize = r.Uint(word), r.Uint(word)
		if word == 4 {
			s.Flags = elf.ProgFlag(r.U32())
		}
		s.Align = r.Uint(word)
		if r.Failed() {
			return
		}
		f.Segments = append(f.Segments, s)
	}
}

// Segment returns the first segment of a type, or nil.
func (f *File) Segment(kind elf.ProgType) *Segment {
	for i := range f.Segments {
		if f.Segments[i].Type == kind {
			return &f.Segments[i]
		}
	}
	return nil
}

// SegmentData returns as much of a segment as the file holds.
func (f *File) SegmentData(s *Segment) []byte {
	if s.Offset > uint64(len(f.Data)) {
		return nil
	}
	data := f.Data[s.Offset:]
	return data[:min(s.FileSize, uint64(len(data)))]
}

// Loaded returns the bytes of the loadable segment that holds addr, and the address of the first.
func (f *File) Loaded(addr uint64) (data []byte, start uint64) {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Type == elf.PT_LOAD && addr-s.Addr < s.FileSize {
			if data := f.SegmentData(s); addr-s.Addr < uint64(len(data)) {
				return data, s.Addr
			}
		}
	}
	return nil, addr
}

// BytesAt returns the bytes from addr to the end of its segment, or nil.
func (f *File) BytesAt(addr uint64) []byte {
	data, start := f.Loaded(addr)
	return data[addr-start:]
}

// Extent returns the address that the start of the file is loaded at, and the size of the image.
func (f *File) Extent() (base, size uint64) {
	first := f.Segment(elf.PT_LOAD)
	if first == nil {
		return 0, 0
	}
	base = first.Addr - min(first.Offset, first.Addr)
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD && s.Addr >= base {
			size = max(size, s.Addr+s.MemSize-base)
		}
	}
	return base, size
}

// CodeAddress returns the address that the file gives to the start of an executable mapping of
// size bytes at a file offset. A linker may pack several segments into one page, so the offset
// alone is ambiguous: an executable segment wins.
func (f *File) CodeAddress(offset, size uint64) (addr uint64, ok bool) {
	for _, s := range f.Segments {
		if s.Type != elf.PT_LOAD || s.Offset >= offset+size || offset >= s.Offset+s.FileSize {
			continue
		}
		if s.Flags&elf.PF_X != 0 {
			return s.Addr - s.Offset + offset, true
		}
		if !ok {
			addr, ok = s.Addr-s.Offset+offset, true
		}
	}
	return addr, ok
}
