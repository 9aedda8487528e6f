package mapped

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime returns when a file was last made, written, moved or linked. Unlike the time of
// modification, no tool that copies or unpacks files can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
