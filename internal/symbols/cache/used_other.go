//go:build !linux

package cache

import "io/fs"

// usedAt makes do with the time of writing, so the oldest files go first.
func usedAt(info fs.FileInfo) int64 { return info.ModTime().UnixNano() }
