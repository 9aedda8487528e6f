//go:build linux

package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/atomicfile"
)

const (
	filePrefix = "truestack-"
	// Names sort by time.
	timeLayout = "20060102T150405.000000Z"
)

// A folder keeps the latest profiles that fit in a size. It touches only files that it has named.
type folder struct {
	path, suffix string
	limit        int64
}

func (f *folder) create() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return fmt.Errorf("cannot keep profiles in %s: %w", f.path, errors.Unwrap(err))
	}
	atomicfile.RemoveAbandoned(f.path)
	return atomicfile.Check(f.pathFor(time.Now()))
}

func (f *folder) pathFor(start time.Time) string {
	return filepath.Join(f.path, filePrefix+start.UTC().Format(timeLayout)+f.suffix)
}

// list returns the profiles, oldest first, and their size.
func (f *folder) list() (files []fs.FileInfo, size int64) {
	entries, _ := os.ReadDir(f.path) // a folder that cannot be read fails the next write
	for _, entry := range entries {
		stamp, _ := strings.CutSuffix(strings.TrimPrefix(entry.Name(), filePrefix), f.suffix)
		start, err := time.Parse(timeLayout, stamp)
		if err != nil || filepath.Base(f.pathFor(start)) != entry.Name() {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files, size = append(files, info), size+info.Size()
		}
	}
	return files, size
}

// add first deletes the oldest profiles that are in the way, and returns how many those were.
func (f *folder) add(start time.Time, data []byte) (deleted int, err error) {
	if int64(len(data)) > f.limit {
		return 0, fmt.Errorf("its %d bytes alone are over --max-disk", len(data))
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil { // it may have been cleaned away
		return 0, err
	}
	files, size := f.list()
	for _, file := range files {
		if size+int64(len(data)) <= f.limit {
			break
		}
		if size -= file.Size(); os.Remove(filepath.Join(f.path, file.Name())) == nil {
			deleted++
		}
	}
	return deleted, atomicfile.Write(f.pathFor(start), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
