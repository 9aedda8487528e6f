package firmware

import (
	"bytes"
	"cmp"
	"context"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/gdbremote"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// RemoteOptions name a stub and the program that its target runs.
type RemoteOptions struct {
	Address string // HOST:PORT
	ELF     string
	Sysroot string // the folder that holds the shared libraries of a process, or empty for our own
	Modules objfile.Options
}

// A Remote is an image that runs behind a GDB stub.
type Remote struct {
	*Image
	Stub *gdbremote.Client
	// Bias is what loading has added to the image's addresses. Only a process has any.
	Bias uint64

	sysroot   string
	libraries map[gdbremote.Library]*objfile.Module // nil for one that cannot be used
}

// Attach connects to a stub, which halts the target until Close.
func Attach(ctx context.Context, options RemoteOptions) (*Remote, error) {
	image, err := Open(options.ELF, options.Modules)
	if err != nil {
		return nil, err
	}
	stub, err := gdbremote.Dial(ctx, options.Address, image.CPU)
	if err != nil {
		return nil, errors.Join(err, image.Close())
	}
	r := &Remote{Image: image, Stub: stub, sysroot: options.Sysroot, libraries: map[gdbremote.Library]*objfile.Module{}}
	if stub.IsProcess() && image.file.Type == stdelf.ET_DYN {
		r.Bias = stub.Aux(elf.AuxEntry) - image.file.Entry
	}
	switch differing := r.differingShare(image.file, image.text[:1], r.Bias); {
	case differing > 0.5:
		err = failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s does not match the code in the target; name the ELF file of the build that is running", options.ELF))
	case differing > 0:
		image.warnf("%s does not match some of the code in the target, so stacks may be wrong; is it from another build?", options.ELF)
	}
	r.LoadLibraries()
	if err := cmp.Or(stub.Err(), err); err != nil {
		_ = r.Close() // the first error says more
		return nil, err
	}
	return r, nil
}

// Close lets the target run and hangs up.
func (r *Remote) Close() error { return errors.Join(r.Stub.Close(), r.Image.Close()) }

// differingShare compares pieces of a file's code with the target's memory, where that can be read.
func (r *Remote) differingShare(file *elf.File, text []span, bias uint64) float64 {
	const pieces, pieceSize = 16, 128
	largest := text[0]
	for _, s := range text {
		if s.end-s.start > largest.end-largest.start {
			largest = s
		}
	}
	compared, differing := 0, 0
	for addr, step := largest.start, max((largest.end-largest.start)/pieces, pieceSize); largest.contains(addr) && compared <= pieces; addr += step {
		want := file.BytesAt(addr)
		want = want[:min(uint64(len(want)), pieceSize, largest.end-addr)]
		got := make([]byte, len(want))
		if _, err := r.Stub.ReadAt(got, int64(addr+bias)); err != nil && r.Stub.IsProcess() || err == nil && !bytes.Equal(got, want) {
			differing++
		}
		compared++
	}
	return float64(differing) / float64(max(compared, 1))
}

// LoadLibraries brings the address space of a halted process up to date.
func (r *Remote) LoadLibraries() {
	if !r.Stub.IsProcess() {
		return
	}
	libraries := r.Stub.Libraries()
	if addr := r.Stub.Aux(elf.AuxVDSO); addr != 0 {
		libraries = append(libraries, gdbremote.Library{Path: capture.VDSO, Bias: addr})
	}
	r.Map = codemap.Map[*unwind.Code]{}
	r.load(r.code, r.text, r.Bias)
	for _, library := range libraries {
		module, known := r.libraries[library]
		// The loader lists the vdso too, by a name that is no path.
		if !known && (filepath.Base(library.Path) != library.Path || library.Path == capture.VDSO) {
			var err error
			module, err = r.openLibrary(library)
			if err != nil && r.Stub.Err() == nil {
				r.warnf("no names or unwind rules for %s: %w", library.Path, err)
			}
			r.libraries[library] = module
		}
		if module != nil {
			r.load(module.Code, executableParts(module.File), library.Bias)
		}
	}
}

func (r *Remote) openLibrary(library gdbremote.Library) (*objfile.Module, error) {
	var file *elf.File
	var err error
	if library.Path == capture.VDSO {
		data := make([]byte, capture.MaxVDSO)
		n, _ := r.Stub.ReadAt(data, int64(library.Bias))
		file, err = elf.Parse(capture.VDSO, data[:n])
	} else {
		file, err = copyELF(r.sysroot, library.Path)
	}
	if err != nil {
		return nil, err
	}
	if text := executableParts(file); len(text) == 0 || r.differingShare(file, text, library.Bias) > 0 {
		return nil, errors.New("the file here is another build; name a copy of the target's files with --sysroot")
	}
	return r.modules.Add(file, r.sysroot)
}

// ReadAt reads the halted target's memory. The image's own code comes from its file.
func (r *Remote) ReadAt(data []byte, offset int64) (int, error) {
	if addr := uint64(offset) - r.Bias; r.text[0].contains(addr) {
		if code := r.file.BytesAt(addr); len(code) >= len(data) {
			return copy(data, code), nil
		}
	}
	return r.Stub.ReadAt(data, offset)
}
