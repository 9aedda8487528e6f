//go:build !unix

package mapped

import (
	"io"
	"os"
)

// mapWhole makes a copy: on Windows a mapping would keep a build from replacing the file.
func mapWhole(file *os.File, size int64) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// Reserve returns zeroed memory.
func Reserve(size int) ([]byte, error) { return make([]byte, size), nil }

// Release gives back what Reserve returned.
func Release([]byte) error { return nil }
