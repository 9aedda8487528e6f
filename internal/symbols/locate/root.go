package locate

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// OpenIn opens a path as a process with that root would: an absolute link stays inside the root.
func OpenIn(root, path string) (*elf.File, error) {
	file, err := mapped.OpenIn(root, path)
	if err != nil {
		return nil, err
	}
	mapping, err := mapped.Map(file)
	if err != nil {
		return nil, err
	}
	return elf.FromMapped(file.Name(), mapping)
}

// isUnreachable reports whether an error only means that a guessed path leads nowhere.
func isUnreachable(err error) bool {
	return errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// mayOpenOurs reports whether a path that the program chose may be tried outside its own root.
func (f *Finder) mayOpenOurs(path string) bool {
	if !f.Confined || f.Root == "" {
		return true
	}
	for _, dir := range append([]string{systemDir}, f.Dirs...) {
		if strings.HasPrefix(filepath.Clean(path), filepath.Clean(dir)+string(filepath.Separator)) {
			return true
		}
	}
	return false
}
