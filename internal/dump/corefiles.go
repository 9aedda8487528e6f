package dump

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/jitdump"
	"github.com/truestack-dev/truestack/internal/process/objfile"
)

const pageSize = 4096 // the smallest

// coreFiles finds the files that a core's process had mapped, and takes none from another build.
type coreFiles struct {
	core    *core.Core
	memory  core.Memory
	modules *objfile.Modules
	options Options

	mappings []capture.Mapping // in address order
	images   map[uint64]*image // by the start of each of their mappings
	all      []*image
	notes    []string
}

// An image is one mapped file.
type image struct {
	path     string
	mappings []capture.Mapping
	header   *elf.File // as much of its start as the core holds, or nil

	sought bool
	file   *elf.File
	module *objfile.Module // it owns the file
	err    error
}

func newCoreFiles(c *core.Core, modules *objfile.Modules, options Options) *coreFiles {
	f := &coreFiles{core: c, modules: modules, options: options, images: map[uint64]*image{}}
	f.memory = core.Memory{Core: c, Mapped: f.bytesAt}
	return f
}

func (f *coreFiles) close() {
	for _, im := range f.all {
		if im.file != nil && im.module == nil {
			_ = im.file.Close() // it was only read
		}
	}
}

// list finds out which files were mapped where. It fails only if the options are at fault.
func (f *coreFiles) list() error {
	if f.options.Sysroot != "" {
		if info, err := os.Stat(f.options.Sysroot); err != nil || !info.IsDir() {
			return fmt.Errorf("the sysroot %s is not a folder", f.options.Sysroot)
		}
	}
	if len(f.core.Files) == 0 {
		return f.listByLinker()
	}
	f.add(f.core.Files)
	if f.options.ELF == "" {
		return nil
	}
	file, err := f.openProgram()
	if err != nil {
		return err
	}
	// The entry point is the dynamic linker's if that was run as a command.
	for _, m := range f.mappings {
		if im := f.images[m.Start]; im.header != nil && file.BuildID() != "" && im.header.BuildID() == file.BuildID() {
			im.file, im.sought = file, true
			return nil
		}
	}
	err = errors.New("the core does not say where its program was loaded")
	if m := f.mappingAt(f.core.Entry); m != nil {
		im := f.images[m.Start]
		err = f.check(im, file)
		if err == nil {
			im.file, im.sought = file, true
			return nil
		}
	}
	return cmp.Or(failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is not its program: %w", f.options.ELF, err)), file.Close())
}

func (f *coreFiles) openProgram() (*elf.File, error) {
	file, err := elf.Open(f.options.ELF)
	if err == nil && len(file.BytesAt(file.Entry)) == 0 {
		return nil, cmp.Or(fmt.Errorf("%s holds no program's code; name the folder of a debug file with --debug-dir", file.Path), file.Close())
	}
	return file, err
}

// add groups mappings, which are in address order, into files. A core has only their paths, which
// deleted files and those in memory can share, so another header starts another file.
func (f *coreFiles) add(mappings []capture.Mapping) {
	latest := map[string]*image{}
	for _, m := range mappings {
		path := capture.TrimDeleted(m.Path)
		var header *elf.File
		if m.Offset == 0 {
			data := f.core.BytesAt(m.Start)
			header, _ = elf.ParseLoaded(path, data[:min(len(data), pageSize)]) // not every file is code
		}
		im := latest[m.Path]
		if im == nil || header != nil && im.header != nil && !sameHeaders(header, im.header) {
			im = &image{path: path}
			latest[m.Path], f.all = im, append(f.all, im)
		}
		im.mappings, im.header = append(im.mappings, m), cmp.Or(im.header, header)
		f.images[m.Start] = im
	}
	f.mappings = append(f.mappings, mappings...)
}

func (f *coreFiles) mappingAt(addr uint64) *capture.Mapping {
	i := sort.Search(len(f.mappings), func(i int) bool { return f.mappings[i].End > addr })
	if i == len(f.mappings) || f.mappings[i].Start > addr {
		return nil
	}
	return &f.mappings[i]
}

// bytesAt returns the bytes of the file that was mapped at addr, from there on.
func (f *coreFiles) bytesAt(addr uint64) []byte {
	m := f.mappingAt(addr)
	if m == nil {
		return nil
	}
	file, offset := f.find(f.images[m.Start]), addr-m.Start+m.Offset
	if file == nil || offset >= uint64(len(file.Data)) {
		return nil
	}
	return file.Data[offset:]
}

// code returns the executable mappings.
func (f *coreFiles) code() (code []capture.Mapping) {
	for _, m := range f.mappings {
		m.Executable = f.isExecutable(m)
		if m.Executable {
			code = append(code, m)
		}
	}
	for _, s := range f.core.Segments {
		if s.Executable && f.mappingAt(s.Start) == nil {
			m := capture.Mapping{Start: s.Start, End: s.End, Executable: true}
			if s.Start == f.core.VDSO {
				m.Path = capture.VDSO
			} else if len(f.core.Files) == 0 && !s.Writable {
				m.Path = "[unknown]"
			}
			code = append(code, m)
		}
	}
	return code
}

func (f *coreFiles) isExecutable(m capture.Mapping) bool {
	if len(f.core.Files) == 0 {
		return m.Executable
	}
	if s := f.core.SegmentAt(m.Start); s != nil {
		return s.Executable
	}
	// gcore has no segment for a mapping that it leaves out.
	if jitdump.IsName(capture.TrimDeleted(m.Path)) {
		return true
	}
	im := f.images[m.Start]
	headers := im.header
	if headers == nil {
		headers = f.find(im)
	}
	return headers != nil && slices.ContainsFunc(headers.Segments, func(s elf.Segment) bool {
		return isCode(&s) && m.Offset < s.Offset+s.FileSize && s.Offset < m.Offset+m.End-m.Start
	})
}

// module is an objfile.Opener.
func (f *coreFiles) module(m capture.Mapping) (*objfile.Module, error) {
	im := f.images[m.Start]
	if im == nil { // the vdso, which is only in the core
		file, err := elf.Parse(capture.VDSO, f.core.BytesAt(m.Start))
		if err != nil {
			return nil, errors.New("the core does not hold it")
		}
		return f.modules.Add(file, f.options.Sysroot)
	}
	if im.module == nil && f.find(im) != nil {
		im.module, im.err = f.modules.Add(im.file, f.options.Sysroot)
		im.file = nil
		if im.module != nil {
			im.file = im.module.File
		}
	}
	return im.module, im.err
}
