package mapfile

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// hasID reports whether a mapping of the file would have the given ID. The kernel can have three for
// one file: on btrfs stat gives the subvolume's device and the others the file system's, and on
// overlayfs each may give the overlay's or that of the layer below, by the kernel's version.
func hasID(file *os.File, id capture.FileID) bool {
	isOverlay := fileSystemOf(file) == unix.OVERLAYFS_SUPER_MAGIC
	looks := []func(*os.File) (capture.FileID, error){idByStat, idInProc, perfevent.IDInRecords}
	if isOverlay && id.Generation != 0 { // only a record has the generation below an overlay
		slices.Reverse(looks)
	}
	for _, look := range looks {
		seen, err := look(file)
		if err != nil || seen.Major != id.Major || seen.Minor != id.Minor {
			continue
		}
		// A file system soon gives a deleted file's inode number to a new one. Not all count its uses.
		if seen.Generation == 0 {
			generation, _ := unix.IoctlGetUint32(int(file.Fd()), ioctlGetVersion)
			seen.Generation = uint64(generation)
		}
		if seen.Inode == id.Inode {
			return seen.Generation == 0 || id.Generation == 0 || seen.Generation == id.Generation
		}
		// Below an overlay, the number that stat gives may not be the one that a mapping has.
		if !isOverlay {
			return false
		}
	}
	return false
}

const ioctlGetVersion = 0x80087601 // FS_IOC_GETVERSION

// isOwnID reports whether the ID of a mapping, with its path, can stand for no other file. Every
// subvolume and snapshot of btrfs or bcachefs numbers its inodes anew, and mappings do not say which
// it is. Such a device may also lie below an overlay.
func isOwnID(file *os.File, id capture.FileID) bool {
	if fileSystemOf(file) == unix.BCACHEFS_SUPER_MAGIC {
		return false
	}
	const madeUp = 0 // the major number of a device that is no disk
	byStat, _ := idByStat(file)
	return id.Major != madeUp || byStat.Major == id.Major && byStat.Minor == id.Minor
}

func fileSystemOf(file *os.File) int64 {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &stat) // it is then of no known kind
	return stat.Type
}

func idByStat(file *os.File) (capture.FileID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return capture.FileID{Major: unix.Major(stat.Dev), Minor: unix.Minor(stat.Dev), Inode: stat.Ino}, err
}

func idInProc(file *os.File) (capture.FileID, error) {
	page, err := unix.MmapPtr(int(file.Fd()), 0, nil, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return capture.FileID{}, err
	}
	defer func() { _ = unix.MunmapPtr(page, 1) }()
	addr := uint64(uintptr(page))
	mappings, _, err := procfs.Maps(os.Getpid())
	for _, m := range mappings {
		if m.Start <= addr && addr < m.End {
			return m.File, nil
		}
	}
	return capture.FileID{}, err
}
