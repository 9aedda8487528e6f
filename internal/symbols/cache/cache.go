// Package cache keeps the folders of files that are safe to delete within a size limit.
package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/atomicfile"
)

// A Folder is one part of the cache.
type Folder struct {
	Name  string
	Limit int64 // in bytes; the files that were used longest ago go first
}

// Path returns where a file of the folder belongs, or "" if the user has no cache folder.
func (f Folder) Path(name string) string {
	dir := os.Getenv("TRUESTACK_CACHE")
	if dir == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(user, "truestack")
	}
	return filepath.Join(dir, f.Name, name)
}

// Write stores a file atomically, and then makes room for it.
func (f Folder) Write(name string, fill func(io.Writer) error) error {
	path := f.Path(name)
	if path == "" {
		return errors.New("there is no cache folder; set TRUESTACK_CACHE")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(path, fill); err != nil {
		return err
	}
	f.trim(name)
	return nil
}

// Check says why nothing can be cached.
func Check() error {
	const name = "check"
	folder := Folder{Limit: math.MaxInt64}
	if err := folder.Write(name, func(io.Writer) error { return nil }); err != nil {
		return fmt.Errorf("%w; set TRUESTACK_CACHE to a folder that you can write", err)
	}
	return os.Remove(folder.Path(name))
}

// Touch marks a file as used. It leaves the time of modification, which tells readers of a change.
func (f Folder) Touch(name string) { _ = os.Chtimes(f.Path(name), time.Now(), time.Time{}) }

func (f Folder) trim(keep string) {
	const blockSize = 4096 // so that empty files count too
	entries, _ := os.ReadDir(f.Path(""))
	type file struct {
		name       string
		size, used int64
	}
	var files []file
	var total int64
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size := max(info.Size(), blockSize)
			files, total = append(files, file{entry.Name(), size, usedAt(info)}), total+size
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.used, b.used) })
	for _, old := range files {
		if total > f.Limit && old.name != keep && os.Remove(f.Path(old.name)) == nil {
			total -= old.size
		}
	}
}
