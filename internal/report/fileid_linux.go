package report

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// idOf takes a regular file. Not every file system has generations.
func idOf(path string, info fs.FileInfo) capture.FileID {
	const ioctlGetVersion = 0x80087601 // FS_IOC_GETVERSION
	stat := info.Sys().(*syscall.Stat_t)
	id := capture.FileID{Major: unix.Major(stat.Dev), Minor: unix.Minor(stat.Dev), Inode: stat.Ino}
	if file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer file.Close()
		generation, _ := unix.IoctlGetUint32(int(file.Fd()), ioctlGetVersion)
		id.Generation = uint64(generation)
	}
	return id
}
