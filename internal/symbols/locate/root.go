package locate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// OpenIn opens a path as a process with that root would: an absolute link stays inside the root.
func OpenIn(root, path string) (*elf.File, error) {
	full := filepath.Join(root, path)
	if root == "" {
		return elf.Open(full)
	}
	dir, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fs.ErrNotExist // the root of a process goes when the process does
	}
	defer unix.Close(dir)
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
	})
	if errors.Is(err, unix.ENOSYS) {
		return elf.Open(full)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: full, Err: err}
	}
	mapping, err := mapped.Map(os.NewFile(uintptr(fd), full))
	if err != nil {
		return nil, err
	}
	return elf.FromMapped(full, mapping)
}

// isUnreachable reports whether an error only means that a guessed path leads nowhere.
func isUnreachable(err error) bool {
	return errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG)
}
