//go:build !linux

package jit

import (
	"io/fs"
	"os"
)

// No process runs here, and its files are the user's own copies.

func findLiveMap(int) mapFinder { return nil }
func ownerOf(fs.FileInfo) int   { return os.Geteuid() }
