//go:build linux

package probe

import (
	stdelf "debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

const maxLibraries = 1024

// neededBy returns the libraries that the dynamic linker would load for a file.
func neededBy(path string) (libraries []string) {
	file, err := elf.Open(path)
	if err != nil {
		return nil // a script
	}
	defer file.Close()
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	var names, own []string
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	_ = mapped.Guard(func() { // a file that is cut short needs nothing more
		text := file.RawData(file.Section(".dynstr"))
		for r := wire.NewReader(file.RawData(file.Section(".dynamic"))); r.Len() > 0 && len(names)+len(own) < maxLibraries; {
			switch tag, value := stdelf.DynTag(r.Uint(file.WordSize)), r.Uint(file.WordSize); tag {
			case stdelf.DT_NEEDED:
				names = append(names, string(wire.CStringAt(text, value)))
			case stdelf.DT_RPATH, stdelf.DT_RUNPATH:
				own = append(own, filepath.SplitList(origin.Replace(string(wire.CStringAt(text, value))))...)
			}
		}
	})
	folders := libraryFolders(own)
	for _, name := range names {
		if found := findIn(folders, name); found != "" {
			libraries = append(libraries, found)
		}
	}
	return libraries
}

func libraryFolders(own []string) []string {
	folders := slices.Concat(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), own)
	lists, _ := filepath.Glob("/etc/ld.so.conf.d/*.conf")
	for _, list := range append(lists, "/etc/ld.so.conf") {
		text, _ := os.ReadFile(list)
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			if filepath.IsAbs(line) {
				folders = append(folders, line)
			}
		}
	}
	return append(folders, "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}

// findIn passes over libraries for other CPUs, as the dynamic linker does.
func findIn(folders []string, name string) string {
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if !isFile(path) {
			continue
		}
		if file, err := elf.Open(path); err == nil {
			_ = file.Close()
			if file.Machine == machine {
				return path
			}
		}
	}
	return ""
}
