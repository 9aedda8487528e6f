package procfs

import (
	"io"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readAt does not tell Go's scheduler of a short read. A runtime's reader makes many thousands, and
// telling would keep the scheduler's monitor thread awake. The price is that a page which must be
// swapped in holds up a garbage collection too.
func readAt(file *os.File, p []byte, addr int64) (int, error) {
	const short = 256 << 10
	if len(p) > short {
		return file.ReadAt(p, addr)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, file.Fd(), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), uintptr(addr), 0, 0)
	runtime.KeepAlive(file)
	switch {
	case errno != 0:
		return 0, errno
	case n == 0 && len(p) > 0: // the program that the file was opened for has gone
		return 0, io.EOF
	case int(n) < len(p):
		return int(n), io.ErrUnexpectedEOF
	}
	return len(p), nil
}
