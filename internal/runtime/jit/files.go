package jit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A mapFinder opens a process's perf map. Anyone can make a file of that name, so it must be a
// plain file that belongs to the process's user or to root.
type mapFinder interface {
	// open returns nil and no error if the file is still the current one.
	open(current *os.File) (*os.File, error)
	path() string
	close()
}

var errNotPlain = errors.New("it is not a plain file")

func findPerfMap(target *vm.Target) mapFinder {
	switch {
	case target.PID != 0:
		return findLiveMap(target.PID)
	case target.Origin != nil:
		return savedMap{target.Origin}
	}
	return nil
}

func perfMapName(pid int) string { return fmt.Sprintf("perf-%d.map", pid) }

func wrongOwner(owner, want int) error {
	return fmt.Errorf("it belongs to user %d, and the process to user %d", owner, want)
}

// savedMap is the perf map of a process that is not running here.
type savedMap struct{ *vm.Origin }

func (s savedMap) path() string { return savedPath(s.Origin, "/tmp/"+perfMapName(s.PID)) }
func (s savedMap) close()       {}

func (s savedMap) open(current *os.File) (*os.File, error) {
	if current != nil {
		return nil, nil
	}
	file, info, err := openPlain(s.path())
	if err != nil {
		return nil, err
	}
	// A copy from another machine belongs to whoever made it.
	if owner := ownerOf(info); owner != 0 && owner != s.UID && owner != os.Geteuid() {
		return nil, errors.Join(wrongOwner(owner, s.UID), file.Close())
	}
	return file, nil
}

// savedPath keeps the folders of a path inside the root, or else returns "". The file itself is left for openPlain to judge.
func savedPath(origin *vm.Origin, name string) string {
	folder := mapped.PathIn(origin.Root, path.Dir(name))
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, path.Base(name))
}

// openPlain opens a file that is neither a link nor anything that opening could block on.
func openPlain(name string) (*os.File, fs.FileInfo, error) {
	before, err := os.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, nil, errNotPlain
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if after, err := file.Stat(); err != nil || !os.SameFile(before, after) {
		return nil, nil, errors.Join(errNotPlain, file.Close())
	}
	return file, before, nil
}

func closeRead(file *os.File) {
	if file != nil {
		_ = file.Close() // it was only read
	}
}
