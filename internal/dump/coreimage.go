package dump

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols/locate"
)

// find returns an image's file, or nil with the reason in its err.
func (f *coreFiles) find(im *image) *elf.File {
	if !im.sought {
		im.sought = true
		im.file, im.err = f.open(im)
		if im.file == nil {
			im.file = f.rebuild(im)
		}
	}
	return im.file
}

func (f *coreFiles) open(im *image) (*elf.File, error) {
	roots := []string{f.options.Sysroot}
	// Beside a sysroot, one of our own files will do only if it is known to be the same.
	if f.options.Sysroot != "" && im.header != nil && im.header.BuildID() != "" {
		roots = append(roots, "")
	}
	var problem error
	for _, root := range roots {
		file, err := locate.OpenIn(root, im.path)
		if err == nil {
			err = f.check(im, file)
			if err == nil {
				file.Path = im.path
				return file, nil
			}
			err = cmp.Or(failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is not the file that ran: %w", file.Path, err)), file.Close())
		} else if errors.Is(err, elf.ErrNotELF) && im.header != nil {
			err = errors.New("the file there now is not an ELF file")
		}
		if problem == nil && !errors.Is(err, fs.ErrNotExist) {
			problem = err
		}
	}
	return nil, cmp.Or(problem, errors.New("it was not found; name the program with --elf, and a copy of the machine's files with --sysroot"))
}

// check compares a file with the first page of the one that ran, which most cores hold.
func (f *coreFiles) check(im *image, file *elf.File) error {
	if err := cpus.Check(f.core.Machine.CPU, file); err != nil {
		return err
	}
	if im.header == nil {
		return nil
	}
	if want := im.header.BuildID(); want != "" {
		if have := file.BuildID(); have != want {
			return fmt.Errorf("its build ID is %s, and the core has %s", cmp.Or(have, "missing"), want)
		}
		return nil
	}
	// Stripping moves much, but neither code nor notes such as Go's own build ID.
	same := im.header.Entry == file.Entry && slices.Equal(codeExtents(im.header), codeExtents(file))
	notes := slices.Collect(file.Notes())
	for want := range im.header.Notes() {
		same = same && slices.ContainsFunc(notes, func(n elf.Note) bool { return bytes.Equal(n.Data, want.Data) })
	}
	if !same {
		return errors.New("its headers differ from those in the core")
	}
	return nil
}

func sameHeaders(a, b *elf.File) bool {
	sameData := func(a, b elf.Note) bool { return bytes.Equal(a.Data, b.Data) }
	return a.Entry == b.Entry && slices.Equal(codeExtents(a), codeExtents(b)) &&
		slices.EqualFunc(slices.Collect(a.Notes()), slices.Collect(b.Notes()), sameData)
}

func isCode(s *elf.Segment) bool { return s.Type == stdelf.PT_LOAD && s.Flags&stdelf.PF_X != 0 }

func codeExtents(file *elf.File) (bounds []uint64) {
	for _, s := range file.Segments {
		if isCode(&s) {
			bounds = append(bounds, s.Addr, s.MemSize)
		}
	}
	return bounds
}

// rebuild puts a file together from a core that holds all of its mappings, or returns nil.
func (f *coreFiles) rebuild(im *image) *elf.File {
	const maxImageSize, maxGaps = 1 << 30, 16 << 20
	var pieces []elf.Piece
	var held uint64
	for _, m := range im.mappings {
		if s := f.core.SegmentAt(m.Start); s != nil && s.Guard {
			continue
		}
		size := m.End - m.Start
		if im.header == nil || uint64(len(f.core.BytesAt(m.Start))) < size {
			return nil
		}
		pieces, held = append(pieces, elf.Piece{Addr: m.Start, Offset: m.Offset, Size: size}), held+size
	}
	file, err := elf.Assemble(im.path, &core.Memory{Core: f.core}, pieces, min(maxImageSize, 2*held+maxGaps))
	if err == nil {
		f.modules.Warn(fmt.Errorf("%s has only the names that its image in the core leads to: %w", im.path, im.err))
	}
	return file
}
