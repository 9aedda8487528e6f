//go:build !linux

package mapped

import (
	"io/fs"
	"time"
)

// ChangeTime makes do with the time of modification.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }
