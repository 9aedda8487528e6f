// Package atomicfile writes files that readers see whole or not at all.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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
	defer file.discard()
	if err := fill(writer{file, path}); err != nil {
		return err
	}
	return blame(path, file.replace(dest.path))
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
	file.discard()
	return nil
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
		dir, err = filepath.EvalSymlinks(dir + ".")
		if err != nil {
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
		path = target
		if !filepath.IsAbs(target) {
			path = dir + string(filepath.Separator) + target
		}
	}
}

// A draft is the file that gets filled.
type draft interface {
	io.Writer
	replace(path string) error
	discard()
}

// direct is a destination that is its own draft.
type direct struct{ *os.File }

func (d direct) replace(string) error { return d.Close() }
func (d direct) discard()             { d.Close() }

// open returns the destination itself, or a new file beside it.
func (d destination) open() (draft, error) {
	if d.inPlace {
		file, err := os.OpenFile(d.path, os.O_WRONLY|os.O_APPEND, 0)
		return direct{file}, err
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
	file, err := newTemporary(filepath.Dir(d.path), mode)
	if err == nil && d.old != nil {
		_ = file.Chmod(mode) // the umask is for new files; some file systems have no modes
	}
	return file, err
}

// A writer keeps the temporary file's name out of errors.
type writer struct {
	file io.Writer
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
