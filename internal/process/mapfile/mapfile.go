// Package mapfile opens the very file that a running process has mapped, wherever its path leads by now.
package mapfile

import (
	"os"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// Root returns the way into a thread's root folder, or "" if it is ours.
func Root(tid int) string {
	root := procfs.Path(tid, "root")
	if SameFile(root, "/") && SameFile(procfs.Path(tid, "ns/mnt"), "/proc/self/ns/mnt") {
		return ""
	}
	if _, err := os.Stat(root); err != nil {
		return ""
	}
	return root
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
