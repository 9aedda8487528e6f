package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// openMapped opens the file that a mapping holds. Its path may lead elsewhere by now, or nowhere,
// or only in another mount namespace, so every way to it is checked against the mapped inode.
func openMapped(thread capture.Thread, mapping capture.Mapping) (*os.File, error) {
	path := TrimDeleted(mapping.Path)
	var candidates []string
	// The thread that made the mapping may have ended since, and so may the main one.
	for _, id := range slices.Compact([]int{thread.TID, thread.PID}) {
		candidates = append(candidates,
			procfs.Path(id, fmt.Sprintf("map_files/%x-%x", mapping.Start, mapping.End)), // needs privilege
			procfs.Path(id, "root")+path,
			procfs.Path(id, "exe"))
	}
	candidates = append(candidates, path)
	problem := errors.New("it was deleted or replaced, and only root can open it still")
	if _, err := procfs.LiveThread(thread.PID); err != nil {
		problem = errors.New("its process ended before it could be opened, and it is no longer at that path")
	}
	for _, candidate := range candidates {
		file, err := openIfMapped(candidate, mapping.File)
		if file != nil {
			return file, nil
		}
		if candidate == path && errors.Is(err, fs.ErrPermission) {
			problem = errors.New("we may not read it")
		}
	}
	// A memfd, or a file that was unlinked at once, is often still open.
	descriptors, _ := filepath.Glob(procfs.Path(thread.TID, "fd/*"))
	for _, candidate := range descriptors {
		if target, _ := os.Readlink(candidate); strings.HasPrefix(target, path) {
			if file, _ := openIfMapped(candidate, mapping.File); file != nil {
				return file, nil
			}
		}
	}
	return nil, problem
}

// openIfMapped returns nil unless path leads to the given regular file. Until that is known it only
// holds a reference, since merely opening a device or a FIFO can block or have effects.
func openIfMapped(path string, id capture.FileID) (*os.File, error) {
	reference, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(reference)
	var stat unix.Stat_t
	if err := unix.Fstat(reference, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, err
	}
	file, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(reference), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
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
