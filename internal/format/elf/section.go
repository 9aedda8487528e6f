package elf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// MaxInflatedSize is the most that one compressed section may claim to hold.
const MaxInflatedSize = 4 << 30

// A Section is a section header.
type Section struct {
	Name               string
	Type               elf.SectionType
	Flags              elf.SectionFlag
	Addr, Offset, Size uint64
	Link, Info         uint32
	EntrySize          uint64
}

func (f *File) parseSection(r wire.Reader) (s Section, name uint32, ok bool) {
	word := f.WordSize
	name = r.U32()
	s.Type, s.Flags = elf.SectionType(r.U32()), elf.SectionFlag(r.Uint(word))
	s.Addr, s.Offset, s.Size = r.Uint(word), r.Uint(word), r.Uint(word)
	s.Link, s.Info = r.U32(), r.U32()
	r.Skip(uint64(word)) // alignment
	s.EntrySize = r.Uint(word)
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
	raw := f.RawData(s)
	if raw == nil && s.Size > 0 {
		return nil, fmt.Errorf("section %s of %s lies beyond the end of the file", name, f.Path)
	}
	if s.Flags&elf.SHF_COMPRESSED == 0 && s.Name == name {
		return raw, nil
	}
	once, _ := f.inflated.LoadOrStore(s, sync.OnceValues(func() ([]byte, error) { return f.inflate(s, raw) }))
	data, err := once.(func() ([]byte, error))()
	if err != nil {
		return nil, fmt.Errorf("cannot decompress section %s of %s: %w", name, f.Path, err)
	}
	return data, nil
}

func (f *File) inflate(s *Section, raw []byte) ([]byte, error) {
	r := wire.NewReader(raw)
	method, size := elf.COMPRESS_ZLIB, uint64(0)
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		method, size = elf.CompressionType(uint32(r.Uint(f.WordSize))), r.Uint(f.WordSize)
		r.Skip(uint64(f.WordSize)) // alignment
	} else if header := r.Bytes(12); bytes.HasPrefix(header, []byte("ZLIB")) {
		size = binary.BigEndian.Uint64(header[4:])
	} else {
		return raw, nil
	}
	if r.Failed() || size > MaxInflatedSize {
		return nil, errors.New("its header is damaged or claims over 4 GiB")
	}
	var stream io.Reader
	switch method {
	case elf.COMPRESS_ZLIB:
		decoder, err := zlib.NewReader(bytes.NewReader(r.Rest()))
		if err != nil {
			return nil, err
		}
		stream = decoder
	case elf.COMPRESS_ZSTD:
		decoder, err := zstd.NewReader(bytes.NewReader(r.Rest()), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		stream = decoder
	default:
		return nil, fmt.Errorf("unknown method %d", method)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(stream, data); err != nil {
		return nil, err
	}
	return data, nil
}
