package dump

import (
	"cmp"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
)

// listByLinker is for a core with no list of files, as QEMU and old kernels write. The entry point
// places the program, and the program leads to the dynamic linker's list of libraries.
func (f *coreFiles) listByLinker() error {
	path := cmp.Or(f.options.ELF, f.memory.Path(f.core.ProgramPath))
	var program *elf.File
	var err error
	if f.options.ELF == "" {
		program, err = f.open(&image{path: path})
	} else {
		program, err = f.openProgram()
		if err != nil {
			return err
		}
	}
	var bias uint64
	if err == nil {
		bias = cmp.Or(f.core.Entry, program.Entry) - program.Entry
		err = f.place(path, program, bias)
	}
	switch {
	case err != nil && f.options.ELF != "":
		return failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is not its program: %w", path, err))
	case err != nil:
		f.notes = append(f.notes, "the core lists no files, and its program was not found: name it with --elf")
		return nil
	}
	if dynamic := program.Segment(stdelf.PT_DYNAMIC); dynamic != nil {
		for _, library := range f.memory.Libraries(dynamic.Addr + bias) {
			if err := f.placeLibrary(library); err != nil {
				f.modules.Warn(fmt.Errorf("no names or unwind rules for %s: %w", library.Path, err))
			}
		}
	}
	slices.SortFunc(f.mappings, func(a, b capture.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	return nil
}

func (f *coreFiles) placeLibrary(library core.Library) error {
	placed := slices.ContainsFunc(f.all, func(im *image) bool { return im.path == library.Path })
	if s := f.core.SegmentAt(library.Dynamic); placed || s != nil && s.Start == f.core.VDSO {
		return nil
	}
	file, err := f.open(&image{path: library.Path})
	if err != nil {
		return err
	}
	if dynamic := file.Segment(stdelf.PT_DYNAMIC); dynamic == nil || dynamic.Addr+library.Bias != library.Dynamic {
		return cmp.Or(errors.New("it is not laid out as the library that ran"), file.Close())
	}
	return f.place(library.Path, file, library.Bias)
}

// place adds the mappings that loading a file makes, if the core agrees. It owns the file.
func (f *coreFiles) place(path string, file *elf.File, bias uint64) error {
	im := &image{path: path, file: file, sought: true}
	base, _ := file.Extent()
	data := f.core.BytesAt(base + bias)
	im.header, _ = elf.ParseLoaded(path, data[:min(len(data), pageSize)]) // QEMU leaves some out
	err := f.check(im, file)
	if err == nil && (bias%pageSize != 0 || bias != 0 && file.Type == stdelf.ET_EXEC) {
		err = errors.New("its entry point is not the one in the core")
	}
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	for _, s := range file.Segments {
		if s.Type == stdelf.PT_LOAD && s.FileSize > 0 {
			f.mappings = append(f.mappings, capture.Mapping{
				Start: s.Addr + bias, End: s.Addr + bias + s.FileSize, Offset: s.Offset, Path: path, Executable: isCode(&s),
			})
			f.images[s.Addr+bias] = im
		}
	}
	f.all = append(f.all, im)
	return nil
}
