// Package atomicfile writes files that readers see whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Write replaces the file at path with what fill writes. If anything fails, the old file stays and
// nothing else is left behind. A symbolic link is followed. What cannot be replaced, such as a
// device, a FIFO or /dev/stdout, is written in place.
//
// The writer is not buffered. The errors of fill are returned as they are, and all others are of
// type [*fs.PathError].
func Write(path string, fill func(io.Writer) error) error {
	dest, err := resolve(path)
	if err != nil {
		return blame(path, err)
	}
	file, err := dest.open()
	if err != nil {
		return blame(path, err)
	}
	defer dest.discard(file)
	if err := fill(writer{file, path}); err != nil {
		return err
	}
	if err := file.Close(); err != nil || dest.inPlace {
		return blame(path, err)
	}
	return blame(path, os.Rename(file.Name(), dest.path))
}

// Check reports whether Write will be able to open path. It changes nothing.
func Check(path string) error {
	dest, err := resolve(path)
	if err != nil {
		return blame(path, err)
	}
	if dest.old != nil && dest.old.Mode()&fs.ModeNamedPipe != 0 {
		return nil // opening would wait for a reader, and closing would then end its input
	}
	file, err := dest.open()
	if err != nil {
		return blame(path, err)
	}
	dest.discard(file)
	return nil
}

const tempPrefix, tempSuffix = ".truestack-", ".tmp"

// RemoveAbandoned deletes the temporary files that killed writers have left in a folder.
func RemoveAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) || !strings.HasSuffix(entry.Name(), tempSuffix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// A destination is where a path leads.
type destination struct {
	path    string
	old     fs.FileInfo // nil if nothing is there yet
	inPlace bool
}

func resolve(path string) (destination, error) {
	old, err := os.Stat(path) // also refuses a loop of links
	switch {
	case path == "" || err != nil && !errors.Is(err, fs.ErrNotExist):
		return destination{}, err
	case old != nil && !old.Mode().IsRegular():
		return destination{path, old, true}, nil
	}
	// EvalSymlinks alone would refuse a link to a file that does not exist yet.
	for {
		dir, name := filepath.Split(path)
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			return destination{}, err
		}
		path = filepath.Join(dir, name)
		// Renaming over a descriptor's file would leave the descriptor on the old one.
		if dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/") && filepath.Base(dir) == "fd" {
			return destination{path, old, true}, nil
		}
		target, err := os.Readlink(path)
		if err != nil {
			return destination{path, old, false}, nil
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + string(filepath.Separator) + target
		}
	}
}

// open returns the file to fill: the destination itself, or a new one beside it.
func (d destination) open() (*os.File, error) {
	if d.inPlace {
		return os.OpenFile(d.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	mode := fs.FileMode(0o666)
	if d.old != nil {
		// A rename would replace even a file that its owner has made read-only or private.
		old, err := os.OpenFile(d.path, os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		old.Close()
		mode = d.old.Mode().Perm()
	}
	temp := filepath.Join(filepath.Dir(d.path), tempPrefix+rand.Text()+tempSuffix)
	return os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// discard does no harm to a file that has been closed and renamed.
func (d destination) discard(file *os.File) {
	file.Close()
	if !d.inPlace {
		os.Remove(file.Name())
	}
}

// A writer keeps the temporary file's name out of errors.
type writer struct {
	file *os.File
	path string
}

func (w writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, blame(w.path, err)
}

// blame restates an error in terms of the path that the caller gave.
func blame(path string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: "cannot write", Path: path, Err: err}
}
