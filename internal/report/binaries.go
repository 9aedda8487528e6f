package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/symbols"
)

// binaries finds the files that a profile refers to, and takes none that is known to be another build.
type binaries struct {
	in       *input
	recorded time.Time // a file that has changed since may not be the one that ran; zero if unknown
	given    []givenFile
	modules  map[arch.CPU]*objfile.Modules
	opened   map[wanted]outcome
	// namesOnly admits separate debug files, which have no code to unwind by.
	namesOnly  bool
	debugFiles symbols.Files
	// recordedHere holds once a file has turned out to be the very one that was mapped.
	recordedHere bool
}

// A givenFile is the argument of an --elf.
type givenFile struct {
	path, buildID string
	used          bool
}

// wanted is what a profile knows of a file. Unknown fields are zero.
type wanted struct {
	path, buildID string
	file          capture.FileID
	// pathIsShared says that other builds had the path too, so that only the inode tells which this is.
	pathIsShared bool
	// isReplaced says that what was at the path as the recording ended is another file.
	isReplaced bool
	// onlyIfGiven says that it was not found, or was refused, when more was known of it.
	onlyIfGiven bool
}

type outcome struct {
	module *objfile.Module
	err    error
}

// A place is where a file may be. With no build ID to go by, the place decides whether it is believed.
type place struct {
	path  string
	trust trust
}

type trust uint8

const (
	byBuildID   trust = iota
	vouchedFor        // the user has named it
	ifUnchanged       // it is where it was
	withWarning       // only its name speaks for it
)

func newBinaries(in *input, recorded time.Time) (*binaries, error) {
	b := &binaries{in: in, recorded: recorded, modules: map[arch.CPU]*objfile.Modules{}, opened: map[wanted]outcome{}}
	b.debugFiles.Options = in.Modules.Symbols
	b.debugFiles.Options.Root, b.debugFiles.Options.Warn = in.Sysroot, in.Modules.Warn
	for _, path := range in.ELFs {
		file, err := elf.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--elf: %w", err)
		}
		b.given = append(b.given, givenFile{path: path, buildID: file.GuardedBuildID()})
		_ = file.Close() // it was only read
	}
	return b, nil
}

func (b *binaries) close() {
	for _, g := range b.given {
		if !g.used && !b.in.WantsSources {
			b.in.Modules.Warn(fmt.Errorf("--elf %s was not used: nothing that lacks names or lines in the profile has its build ID or, lacking one, its name", g.path))
		}
	}
	for _, modules := range b.modules {
		_ = modules.Close() // they were only read
	}
	b.debugFiles.Close()
}

func (b *binaries) modulesFor(cpu arch.CPU) *objfile.Modules {
	if b.modules[cpu] == nil {
		b.modules[cpu] = objfile.NewModules(cpu, b.in.Modules)
	}
	return b.modules[cpu]
}

// open adds the wanted file to modules or, if that is nil, to those of the file's own CPU.
func (b *binaries) open(w wanted, modules *objfile.Modules) (*objfile.Module, error) {
	o, tried := b.opened[w]
	if !tried {
		var file *elf.File
		file, o.err = b.find(w)
		if o.err == nil {
			o.module, o.err = b.add(file, modules)
		} else if w.path == capture.VDSO {
			o.module, o.err = b.ownVDSO(w, modules)
		}
		if o.err == nil {
			o.module.Code.Module().Path = w.path
		}
		b.opened[w] = o
	}
	return o.module, o.err
}

func (b *binaries) add(file *elf.File, modules *objfile.Modules) (*objfile.Module, error) {
	if modules == nil {
		m, err := machine.Find(file.Machine, file.WordSize)
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		modules = b.modulesFor(m.CPU)
	}
	return modules.Add(file, b.in.Sysroot)
}

func (b *binaries) places(w wanted) (places []place) {
	name := path.Base(w.path)
	for _, g := range b.given {
		if w.buildID != "" && sameBuild(w.buildID, g.buildID) || filepath.Base(g.path) == name {
			places = append(places, place{g.path, vouchedFor})
		}
	}
	if w.isReplaced {
		return places
	}
	if path.IsAbs(w.path) {
		if b.in.Sysroot != "" {
			places = append(places, place{mapped.PathIn(b.in.Sysroot, w.path), vouchedFor})
		}
		places = append(places, place{w.path, ifUnchanged}, place{filepath.Join(b.in.folder, w.path), withWarning})
	}
	places = append(places, place{filepath.Join(b.in.folder, name), withWarning})
	for _, dir := range b.in.Modules.Symbols.DebugDirs {
		places = append(places, place{filepath.Join(dir, name), byBuildID})
		if b.namesOnly {
			places = append(places, place{filepath.Join(dir, name+".debug"), byBuildID})
		}
	}
	for _, entry := range b.cacheEntries(w.buildID) {
		// An old perf keeps the file itself there, and a new one a folder.
		places = append(places, place{path: filepath.Join(entry, "elf")}, place{path: filepath.Join(entry, "vdso")}, place{path: entry})
	}
	return places
}

// cacheEntries returns where "perf record" and "perf archive" may have kept a copy of a build.
func (b *binaries) cacheEntries(buildID string) (entries []string) {
	if len(buildID) < 4 || strings.Trim(buildID, "0123456789abcdef") != "" {
		return nil
	}
	home, _ := os.UserHomeDir()
	dirs := []string{b.in.folder, filepath.Join(b.in.folder, ".debug"), cmp.Or(os.Getenv("PERF_BUILDID_DIR"), filepath.Join(home, ".debug"))}
	for _, dir := range append(dirs, b.in.Modules.Symbols.DebugDirs...) {
		entries = append(entries, filepath.Join(dir, ".build-id", buildID[:2], buildID[2:]))
	}
	return entries
}

func (b *binaries) find(w wanted) (*elf.File, error) {
	var refusal error
	for _, p := range b.places(w) {
		info, err := os.Stat(p.path)
		if err != nil || !info.Mode().IsRegular() || w.buildID == "" && p.trust == byBuildID {
			continue
		}
		file, err := elf.Open(p.path)
		if err == nil {
			err = b.judge(w, p, file, info)
			if err == nil {
				b.markUsed(p.path)
				return file, nil
			}
			_ = file.Close() // it was only read
		}
		// Only a file that never had a build ID can have been a JIT's and not a program.
		if !errors.Is(err, elf.ErrNotELF) || w.buildID == "" && p.path == w.path {
			refusal = cmp.Or(refusal, err)
		}
	}
	if b.namesOnly && w.buildID != "" {
		if table, err := b.debugFiles.OpenBuildID(w.buildID); err == nil {
			return elf.Open(table.File().Path)
		}
	}
	if refusal == nil && w.isReplaced {
		return nil, errors.New("another file had its path as perf ended; give the one that ran, under the same name, with --elf")
	}
	if refusal == nil && strings.HasPrefix(w.path, "/memfd:") {
		return nil, elf.ErrNotELF
	}
	return nil, fmt.Errorf("%w; give the right one with --elf or --sysroot", cmp.Or(refusal, errors.New("it was not found")))
}

// judge returns why a file cannot be taken for the wanted one.
func (b *binaries) judge(w wanted, p place, file *elf.File, info fs.FileInfo) error {
	hasInode := p.trust == ifUnchanged && sameInode(w.file, idOf(p.path, info))
	switch {
	case w.buildID != "":
		if !sameBuild(w.buildID, file.GuardedBuildID()) {
			return failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is not the build %s", p.path, w.buildID))
		}
	case w.pathIsShared && !hasInode:
		return errors.New("several builds had that path, and only 'perf record --buildid-mmap' notes which one ran where")
	case p.trust == vouchedFor:
	case p.trust == ifUnchanged && (w.onlyIfGiven || w.file.Inode != 0 && !hasInode),
		p.trust == ifUnchanged && !b.recorded.IsZero() && lastChange(info, hasInode).After(b.recorded),
		p.trust == withWarning && isSameFile(info, w.path):
		return failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is not the file that ran, and the profile has no build ID to compare", p.path))
	case p.trust == withWarning:
		b.in.Modules.Warn(fmt.Errorf("taking %s for %s, though the profile has no build ID to confirm that", p.path, w.path))
	}
	b.recordedHere = b.recordedHere || hasInode
	return nil
}

// lastChange does not believe the time of modification of a file that may have been put in another's place.
func lastChange(info fs.FileInfo, hasInode bool) time.Time {
	if hasInode {
		return info.ModTime()
	}
	return mapped.ChangeTime(info)
}

func isSameFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

func (b *binaries) markUsed(path string) {
	for i := range b.given {
		b.given[i].used = b.given[i].used || b.given[i].path == path
	}
}

// sameBuild allows for perf, which cuts an ID to 20 bytes, and pads it to whole words or, before 5.11, to 20 bytes.
func sameBuild(recorded, actual string) bool {
	const digits = 40
	padding, isWhole := strings.CutPrefix(recorded, actual)
	return actual != "" && (isWhole && strings.Trim(padding, "0") == "" || len(recorded) == digits && strings.HasPrefix(actual, recorded))
}
