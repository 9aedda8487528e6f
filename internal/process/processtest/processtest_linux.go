// Package processtest builds small libraries and maps them into the test's own process.
package processtest

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// Self is the test's own process.
var Self = capture.Thread{PID: os.Getpid(), TID: os.Getpid()}

// Library builds a file with one function, which makes a call. All that are built with the same flags
// have the same code at the same addresses.
func Library(t *testing.T, function string, flags ...string) string {
	t.Helper()
	source := testprog.WriteFile(t, "library.c", "int "+function+"(int (*f)(void)) { return f() + 1; }\n")
	return testprog.Compile(t, "gcc", append([]string{"-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code", source}, flags...)...)
}

// Map maps a library's code until the test ends, and returns what the kernel says of the mapping.
func Map(t *testing.T, path string) capture.Mapping {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	const size = 4096
	page, err := unix.MmapPtr(int(file.Fd()), 0, nil, size, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.MunmapPtr(page, size) })
	mappings, _, err := procfs.Maps(Self.PID)
	i := slices.IndexFunc(mappings, func(m capture.Mapping) bool { return m.Start == uint64(uintptr(page)) })
	if i < 0 {
		t.Fatalf("%s is not among our mappings: %v", path, err)
	}
	return mappings[i]
}
