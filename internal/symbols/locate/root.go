package locate

import (
	"errors"
	"os"
	"path"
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

// PathIn returns our own path of the file that OpenIn would open, for those who keep files by their paths.
// It returns "" if the links lead nowhere.
func PathIn(root, name string) string {
	const maxLinks = 40 // as in Linux
	reached, left := "/", strings.Split(name, "/")
	for links := 0; len(left) > 0; {
		next := path.Join(reached, left[0])
		left = left[1:]
		target, err := os.Readlink(filepath.Join(root, next))
		if err != nil { // it is no link
			reached = next
			continue
		}
		links++
		if links > maxLinks {
			return ""
		}
		if path.IsAbs(target) {
			reached = "/"
		}
		left = append(strings.Split(target, "/"), left...)
	}
	return filepath.Join(root, reached)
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
