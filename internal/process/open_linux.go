package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// openMapped opens the file that a mapping holds. Its path may lead elsewhere by now, or nowhere,
// or only in another mount namespace, so every way to it is checked against the mapped inode.
func openMapped(thread capture.Thread, mapping capture.Mapping) (*os.File, error) {
	path := capture.TrimDeleted(mapping.Path)
	type place struct{ root, path string }
	var candidates []place
	// The thread that made the mapping may have ended since, and so may the main one.
	for _, id := range slices.Compact([]int{thread.TID, thread.PID}) {
		candidates = append(candidates,
			place{path: procfs.Path(id, fmt.Sprintf("map_files/%x-%x", mapping.Start, mapping.End))}, // needs privilege
			place{procfs.Path(id, "root"), path},
			place{path: procfs.Path(id, "exe")})
	}
	candidates = append(candidates, place{path: path})
	forbidden := false
	for _, candidate := range candidates {
		file, err := openIfMapped(candidate.root, candidate.path, mapping.File)
		if file != nil {
			return file, nil
		}
		forbidden = forbidden || candidate.path == path && errors.Is(err, fs.ErrPermission)
	}
	// A memfd, or a file that was unlinked at once, is often still open.
	descriptors, _ := filepath.Glob(procfs.Path(thread.TID, "fd/*"))
	for _, candidate := range descriptors {
		if target, _ := os.Readlink(candidate); strings.HasPrefix(target, path) {
			if file, _ := openIfMapped("", candidate, mapping.File); file != nil {
				return file, nil
			}
		}
	}
	if forbidden {
		return nil, errors.New("we may not read it")
	} else if _, err := procfs.LiveThread(thread.PID); err != nil {
		return nil, errors.New("its process ended before it could be opened, and it is no longer at that path")
	}
	return nil, errors.New("it was deleted or replaced, and only root can open it still")
}

// openIfMapped returns nil unless path leads to the given regular file.
func openIfMapped(root, path string, id capture.FileID) (*os.File, error) {
	file, err := mapped.OpenIn(root, path)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	seen := capture.FileID{Major: unix.Major(stat.Dev), Minor: unix.Minor(stat.Dev), Inode: stat.Ino}
	if seen.Major != id.Major || seen.Minor != id.Minor {
		seen = idWhenMapped(file)
	}
	// A file system soon gives a deleted file's inode number to a new one. Not all count its uses.
	seen.Generation = id.Generation
	if generation, err := unix.IoctlGetUint32(int(file.Fd()), ioctlGetVersion); err == nil && id.Generation != 0 {
		seen.Generation = uint64(generation)
	}
	if seen != id {
		return nil, file.Close()
	}
	return file, nil
}

const ioctlGetVersion = 0x80087601 // FS_IOC_GETVERSION

// idWhenMapped returns what the kernel reports for a mapping of the file. On overlayfs and btrfs
// that is not what stat gives.
func idWhenMapped(file *os.File) capture.FileID {
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return capture.FileID{}
	}
	defer func() { _ = unix.Munmap(page) }()
	addr := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(page))))
	mappings, _, _ := procfs.Maps(os.Getpid())
	for _, m := range mappings {
		if m.Start <= addr && addr < m.End {
			return m.File
		}
	}
	return capture.FileID{}
}
