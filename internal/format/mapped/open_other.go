//go:build !linux

package mapped

import (
	"io/fs"
	"os"
)

// OpenIn opens a regular file below a folder, or by its own path if that is empty.
func OpenIn(root, path string) (*os.File, error) {
	name := path
	if root != "" {
		name = PathIn(root, path)
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	return os.Open(name)
}
