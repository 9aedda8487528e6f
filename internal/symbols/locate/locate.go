// Package locate finds the files that hold a program's debug data, and takes none that does not match.
package locate

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

const systemDir = "/usr/lib/debug"

// A Finder finds the debug files of one program, and keeps them open until Close. It is not safe
// for concurrent use.
type Finder struct {
	File *elf.File
	// Root is the folder that the program sees as "/", or "" for ours. Ours is searched too.
	Root string
	// Confined limits that search of ours to the folders for debug files.
	Confined bool
	// Dirs are searched before the system's folder.
	Dirs []string
	// Package is a .dwp file to try first, or "".
	Package string
	// Download returns the path of a copy of the debug file with a build ID, or "". It may be nil.
	Download func(buildID string) string
	Warn     func(error)

	separate   *elf.File
	opened     map[place]*elf.File // nil for a file that is not there
	retired    []*elf.File
	splitBases []string
}

// A place is a path below a root, which is "" for ours.
type place struct{ root, path string }

// Close closes every file that was found.
func (f *Finder) Close() {
	for _, file := range slices.AppendSeq(f.retired, maps.Values(f.opened)) {
		if file != nil {
			_ = file.Close()
		}
	}
	f.opened, f.retired, f.separate = nil, nil, nil
}

// Changed returns a file that has been written since it was found, or nil.
func (f *Finder) Changed() *elf.File {
	for _, file := range f.opened {
		if file != nil && file.Changed() {
			return file
		}
	}
	return nil
}

// Retire keeps a file from being found again, though with reopen what is now at its path may be. It
// stays open until Close, since unwind tables may lie in it.
func (f *Finder) Retire(file *elf.File, reopen bool) {
	for p, other := range f.opened {
		if other == file && reopen {
			delete(f.opened, p)
		} else if other == file {
			f.opened[p] = nil
		}
	}
	f.retired, f.separate = append(f.retired, file), nil
}

func (f *Finder) open(p place) *elf.File {
	file, tried := f.opened[p]
	if tried {
		return file
	}
	file, err := OpenIn(p.root, p.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !isUnreachable(err) {
		f.Warn(err)
	}
	if f.opened == nil {
		f.opened = map[place]*elf.File{}
	}
	f.opened[p] = file
	return file
}

// files yields the files that exist among the paths in the user's folders, then among the others,
// which are the target's.
func (f *Finder) files(inDirs []string, others ...string) iter.Seq[*elf.File] {
	var places []place
	for _, dir := range f.Dirs {
		for _, path := range inDirs {
			places = append(places, place{path: filepath.Join(dir, path)})
		}
	}
	for _, root := range slices.Compact([]string{f.Root, ""}) {
		for _, path := range others {
			places = append(places, place{root, path})
		}
	}
	return func(yield func(*elf.File) bool) {
		for _, p := range places {
			if p.root == "" && !f.mayOpenOurs(p.path) {
				continue
			}
			if file := f.open(p); file != nil && !yield(file) {
				return
			}
		}
	}
}

// ownPaths returns where a file is as the target sees it: as it was named, and behind any links.
func (f *Finder) ownPaths(file *elf.File) []string {
	path, _ := filepath.Abs(file.Path)
	if f.Root != "" {
		root, _ := filepath.Abs(f.Root)
		chroot, _ := os.Readlink(root) // /proc gives the paths of a chroot as they are outside it
		for _, root := range []string{root, chroot} {
			if inside, ok := strings.CutPrefix(path, root+"/"); ok && len(root) > 1 {
				return []string{"/" + inside}
			}
		}
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		return []string{path, target}
	}
	return []string{path}
}

func (f *Finder) withBuildID(id string) iter.Seq[*elf.File] {
	if len(id) < 4 {
		return func(func(*elf.File) bool) {}
	}
	name := filepath.Join(".build-id", id[:2], id[2:]+".debug")
	return f.files([]string{name, id + ".debug", filepath.Join(id, "debuginfo")}, filepath.Join(systemDir, name))
}

// Separate returns the program's separate debug file if it is on this machine, or nil.
func (f *Finder) Separate() *elf.File {
	var withoutDWARF *elf.File
	for file := range f.candidates() {
		if dwarf.Present(file) {
			f.separate = file
			return file
		}
		if withoutDWARF == nil {
			withoutDWARF = file
		}
	}
	return withoutDWARF
}

func (f *Finder) candidates() iter.Seq[*elf.File] {
	return func(yield func(*elf.File) bool) {
		id := f.File.BuildID()
		for file := range f.withBuildID(id) {
			if f.hasID(file, id) && !yield(file) {
				return
			}
		}
		for file := range f.linked(id) {
			if !yield(file) {
				return
			}
		}
		// A folder of the user's may simply hold the program as it was before stripping.
		name := filepath.Base(f.File.Path)
		for file := range f.files([]string{name + ".debug", name}) {
			if id != "" && file.BuildID() == id && !yield(file) {
				return
			}
		}
	}
}

func (f *Finder) hasID(file *elf.File, id string) bool {
	if file.BuildID() != id {
		f.Warn(fmt.Errorf("ignoring %s: its build ID is not that of %s", file.Path, f.File.Path))
		return false
	}
	return true
}

// linked yields the files that .gnu_debuglink names and whose checksum it gives.
func (f *Finder) linked(id string) iter.Seq[*elf.File] {
	return func(yield func(*elf.File) bool) {
		r := wire.NewReader(f.File.RawData(f.File.Section(".gnu_debuglink")))
		name := string(r.CString())
		r.Skip(-r.Pos() & 3)
		checksum := r.U32()
		if r.Failed() || name == "" {
			return
		}
		inDirs, others := []string{name}, []string(nil)
		for _, path := range f.ownPaths(f.File) {
			dir := filepath.Dir(path)
			inDirs = append(inDirs, filepath.Join(dir, name))
			others = append(others, filepath.Join(dir, name), filepath.Join(dir, ".debug", name), filepath.Join(systemDir, dir, name))
		}
		for file := range f.files(inDirs, others...) {
			switch other := file.BuildID(); {
			case id != "" && other != "" && !f.hasID(file, id):
			case crc32.ChecksumIEEE(file.Data) == checksum:
				if !yield(file) {
					return
				}
			case !bytes.Equal(file.Data, f.File.Data): // the link may have the program's own name
				f.Warn(fmt.Errorf("ignoring %s: its checksum is not the one that %s records", file.Path, f.File.Path))
			}
		}
	}
}

// Remote downloads the program's debug file, or returns nil.
func (f *Finder) Remote() *elf.File {
	id := f.File.BuildID()
	file := f.download(id)
	if file == nil || !f.hasID(file, id) {
		return nil
	}
	f.separate = file
	return file
}

// PathOfBuildID returns the path of a debug file for a program that is not at hand, or "".
func (f *Finder) PathOfBuildID(id string) string {
	for file := range f.withBuildID(id) {
		if f.hasID(file, id) {
			return file.Path
		}
	}
	if file := f.download(id); file != nil {
		return file.Path
	}
	return ""
}

func (f *Finder) download(id string) *elf.File {
	if f.Download == nil || id == "" {
		return nil
	}
	if path := f.Download(id); path != "" {
		return f.open(place{path: path})
	}
	return nil
}

// Supplement returns the file that dwz moved shared debug data to, or nil.
func (f *Finder) Supplement(path, id string) *elf.File {
	paths := []string{path}
	if !filepath.IsAbs(path) {
		paths = nil
		for _, own := range f.ownPaths(f.withDWARF()) {
			paths = append(paths, filepath.Join(filepath.Dir(own), path))
		}
	}
	matches := func(file *elf.File) bool {
		link, ownID := dwarf.SupplementLink(file)
		return id != "" && (file.BuildID() == id || link == "" && ownID == id)
	}
	inDirs := []string{strings.TrimPrefix(path, systemDir), filepath.Base(path)}
	for _, files := range []iter.Seq[*elf.File]{f.files(inDirs, paths...), f.withBuildID(id)} {
		for file := range files {
			if matches(file) {
				return file
			}
		}
	}
	if file := f.download(id); file != nil && matches(file) {
		return file
	}
	return nil
}

func (f *Finder) withDWARF() *elf.File {
	if f.separate != nil {
		return f.separate
	}
	return f.File
}

// Split yields the .dwp and .dwo files that may hold a unit.
func (f *Finder) Split(name, compDir string) iter.Seq[*elf.File] {
	if f.splitBases == nil {
		f.splitBases = slices.Compact(append(f.ownPaths(f.File), f.ownPaths(f.withDWARF())...))
	}
	var paths []string
	if f.Package != "" {
		paths = append(paths, f.Package)
	}
	for _, own := range f.splitBases {
		paths = append(paths, own+".dwp", strings.TrimSuffix(own, ".debug")+".dwp")
	}
	if filepath.IsAbs(name) {
		paths = append(paths, name)
	} else {
		paths = append(paths, filepath.Join(compDir, name))
	}
	// The build folder may have moved, along with the program.
	dir := filepath.Dir(f.splitBases[0])
	paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, filepath.Base(name)))
	return f.files([]string{filepath.Base(f.File.Path) + ".dwp", name, filepath.Base(name)}, slices.Compact(paths)...)
}
