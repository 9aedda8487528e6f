//go:build !linux

package procfs

import "os"

func readAt(file *os.File, p []byte, addr int64) (int, error) { return file.ReadAt(p, addr) }
