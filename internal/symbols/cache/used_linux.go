package cache

import (
	"io/fs"
	"syscall"
)

func usedAt(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Atim.Nano() }
