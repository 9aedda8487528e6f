package mapfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A way may lead to the file of a mapping.
type way struct {
	root, path string
	// isSure says that this is no other file with the mapped inode number. It is asked only where a
	// file system can have several.
	isSure func() bool
}

// Open opens the file that a mapping holds. Its path may lead elsewhere by now, or nowhere,
// or only in another mount namespace, so every way to it is checked against the mapped inode. It also
// reports whether no other file at that path can have the mapping's ID.
func Open(thread capture.Thread, mapping capture.Mapping) (file *os.File, hasOwnID bool, err error) {
	path := capture.TrimDeleted(mapping.Path)
	byLink := func(link string) way {
		return way{path: link, isSure: func() bool {
			// A link is spelled from our root, and a record from the process's.
			target, _ := os.Readlink(link)
			return strings.HasSuffix(capture.TrimDeleted(target), path)
		}}
	}
	isLinked := func() bool { return path == mapping.Path }
	var ways []way
	// The thread that made the mapping may have ended since, and so may the main one.
	for _, id := range slices.Compact([]int{thread.TID, thread.PID}) {
		ways = append(ways,
			byLink(procfs.Path(id, fmt.Sprintf("map_files/%x-%x", mapping.Start, mapping.End))), // needs privilege
			byLink(procfs.Path(id, "exe")),
			way{procfs.Path(id, "root"), path, isLinked})
	}
	ways = append(ways, way{path: path, isSure: func() bool { return isLinked() && Root(thread.TID) == "" }})
	forbidden := false
	for _, w := range ways {
		file, hasOwnID, err := w.open(mapping.File)
		if file != nil {
			return file, hasOwnID, nil
		}
		if errors.Is(err, syscall.EMFILE) {
			return nil, false, errors.New("we have run out of descriptors; raise 'ulimit -Hn'")
		}
		forbidden = forbidden || w.path == path && errors.Is(err, fs.ErrPermission)
	}
	// A memfd, or a file that was unlinked at once, is often still open.
	descriptors, _ := filepath.Glob(procfs.Path(thread.TID, "fd/*"))
	for _, descriptor := range descriptors {
		if w := byLink(descriptor); w.isSure() {
			if file, hasOwnID, _ := w.open(mapping.File); file != nil {
				return file, hasOwnID, nil
			}
		}
	}
	if forbidden {
		return nil, false, errors.New("we may not read it")
	} else if _, err := procfs.LiveThread(thread.PID); err != nil {
		return nil, false, errors.New("its process ended before it could be opened, and it is no longer at that path")
	}
	return nil, false, errors.New("it was deleted or replaced, and only root can open it still")
}

// open returns nil unless the way leads to the given regular file.
func (w way) open(id capture.FileID) (file *os.File, hasOwnID bool, err error) {
	file, err = mapped.OpenIn(w.root, w.path)
	if err != nil {
		return nil, false, err
	}
	if !hasID(file, id) {
		return nil, false, file.Close()
	}
	hasOwnID = isOwnID(file, id)
	if !hasOwnID && !w.isSure() {
		return nil, false, file.Close()
	}
	return file, hasOwnID, nil
}
