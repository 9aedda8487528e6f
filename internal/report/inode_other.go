//go:build !unix

package report

import "io/fs"

// No file here is one that Linux had mapped.
func inodeOf(fs.FileInfo) uint64 { return 0 }
