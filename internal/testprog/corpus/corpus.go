// Package corpus lists the real files that the symbolizer is measured on.
package corpus

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// A File is a program or library with debug data.
type File struct {
	Name string
	Path func(testing.TB) string // finds or builds it
	Slow bool                    // to build
}

// Files returns one file for each compiler and kind of packaging.
func Files() []File {
	return []File{
		{Name: "libc", Path: installed("/usr/lib/*-linux-gnu/libc.so.6", "libc6-dbg")},
		{Name: "python", Path: installed("/usr/bin/python3.11", "python3.11-dbg")},
		{Name: "libstdc++", Path: installed("/usr/lib/*-linux-gnu/debug/libstdc++.so.6", "libstdc++6-12-dbg")},
		{Name: "rust", Path: func(t testing.TB) string {
			return testprog.Compile(t, "rustc", "-g", "-O", testprog.Testdata("symbolize", "words.rs"))
		}},
		{Name: "go", Slow: true, Path: func(t testing.TB) string {
			// The installed compiler has no DWARF for llvm-symbolizer to read.
			path := filepath.Join(t.TempDir(), "compile")
			cmd := exec.Command("go", "build", "-o", path, "cmd/compile")
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
			testprog.Output(t, cmd)
			return path
		}},
	}
}

func installed(pattern, debugPackage string) func(testing.TB) string {
	return func(t testing.TB) string {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if hasDebugData(path) {
				return path
			}
		}
		testprog.Missing(t, debugPackage+" is not installed")
		return ""
	}
}

func hasDebugData(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	table := symbols.New(file, symbols.Options{})
	defer table.Close()
	return table.DebugFile() != nil || file.Section(".debug_info") != nil
}
