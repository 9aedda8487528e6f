package atomicfile

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openUnnamed returns a file that vanishes with the process, however that ends, unless it is given a name.
func openUnnamed(dir string, mode fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, mode)
	if err != nil {
		return nil, err
	}
	// Without /proc it could never be named.
	if _, err := os.Stat(procPath(file)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func giveName(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func procPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }
