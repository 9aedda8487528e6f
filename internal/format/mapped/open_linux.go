package mapped

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// OpenIn opens a regular file as a process would whose root is the given folder, or ours if that is
// empty: no link leads out of it. Anything else is refused unopened, since merely opening a device or
// a FIFO can block or have effects.
func OpenIn(root, path string) (*os.File, error) {
	name := filepath.Join(root, path)
	reference, err := refer(root, path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(reference)
	var stat unix.Stat_t
	if err := unix.Fstat(reference, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(reference), flags, 0)
	if errors.Is(err, unix.ENOENT) { // with no /proc there is no other process to distrust
		fd, err = unix.Open(name, flags, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func refer(root, path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if root == "" {
		return unix.Open(path, flags, 0)
	}
	dir, err := unix.Open(root, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, fs.ErrNotExist // the root of a process goes when the process does
	}
	defer unix.Close(dir)
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
}
