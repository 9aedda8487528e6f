//go:build linux

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/atomicfile"
)

const (
	filePrefix = "truestack-"
	// Names sort by time.
	timeLayout = "20060102T150405.000000Z"
)

// A folder keeps the latest profiles that fit in a size. It touches only files that an agent has named.
type folder struct {
	path, suffix string
	limit        int64
	// owner marks the files of a spool, which other agents may share. Pprof files are unmarked.
	owner owner
}

// A file is one interval's profile.
type file struct {
	path  string
	start time.Time
	owner owner
	size  int64
}

func (f *folder) create() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return fmt.Errorf("cannot keep profiles in %s: %w", f.path, errors.Unwrap(err))
	}
	atomicfile.RemoveAbandoned(f.path)
	return atomicfile.Check(f.pathFor(time.Now(), f.owner))
}

func (f *folder) pathFor(start time.Time, o owner) string {
	name := filePrefix + start.UTC().Format(timeLayout)
	if o != unmarked {
		name += "-" + string(o)
	}
	return filepath.Join(f.path, name+f.suffix)
}

// all returns the profiles of every owner, oldest first.
func (f *folder) all() (files []file) {
	entries, _ := os.ReadDir(f.path) // a folder that cannot be read fails the next write
	for _, entry := range entries {
		stamp, mark, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), filePrefix), f.suffix), "-")
		o := owner(cmp.Or(mark, string(unmarked)))
		start, err := time.Parse(timeLayout, stamp)
		if err != nil || !o.isValid() || filepath.Base(f.pathFor(start, o)) != entry.Name() {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, file{path: f.pathFor(start, o), start: start, owner: o, size: info.Size()})
		}
	}
	return files
}

// own returns our profiles, oldest first.
func (f *folder) own() []file {
	return slices.DeleteFunc(f.all(), func(other file) bool { return other.owner != f.owner })
}

// charged returns the profiles that count against the limit, oldest first, and their size. They are
// ours and those that no running agent looks after, which would otherwise stay for ever.
func (f *folder) charged() (files []file, size int64) {
	others := map[owner]bool{f.owner: false}
	for _, file := range f.all() {
		if _, known := others[file.owner]; !known {
			others[file.owner] = file.owner.isRunningIn(f.path)
		}
		if !others[file.owner] {
			files = append(files, file)
			size += file.size
		}
	}
	return files, size
}

// add first deletes the oldest profiles that are in the way, and returns those.
func (f *folder) add(start time.Time, data []byte) (deleted []file, err error) {
	if int64(len(data)) > f.limit {
		return nil, fmt.Errorf("its %d bytes alone are over --max-disk", len(data))
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil { // it may have been cleaned away
		return nil, err
	}
	files, size := f.charged()
	for _, file := range files {
		if size+int64(len(data)) <= f.limit {
			break
		}
		size -= file.size
		if os.Remove(file.path) == nil {
			deleted = append(deleted, file)
		}
	}
	return deleted, writeFile(f.pathFor(start, f.owner), data)
}

func writeFile(path string, data []byte) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
