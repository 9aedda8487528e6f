//go:build unix

package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

func mapWhole(file *os.File, size int64) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE)
}

// Reserve returns zeroed memory that costs nothing until it is written.
func Reserve(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

// Release gives back what Reserve returned.
func Release(data []byte) error { return unix.Munmap(data) }
