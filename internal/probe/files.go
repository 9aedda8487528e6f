//go:build linux

package probe

import (
	"cmp"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Target is what will be probed: a running process, a command about to start, or, if both are
// zero, many processes.
type Target struct {
	PID     int
	Command string
}

const maxLibraries = 1024

// files returns the file that a name stands for or, for no name, all of the target's, program first.
func (t Target) files(name string) ([]string, error) {
	if strings.Contains(name, "/") {
		return []string{cmp.Or(t.inRoot(name), name)}, nil
	}
	own, err := t.ownFiles()
	switch {
	case err != nil:
		return nil, err
	case name == "" && len(own) == 0:
		return nil, errors.New("there is no one program to look in; name the file, as in uprobe:libc.so.6:malloc")
	case name == "":
		return own, nil
	}
	for _, path := range own {
		// "libc" will do for libc.so.6, and libz.so.1 for libz.so.1.2.13.
		if base := filepath.Base(path); base == name || strings.HasPrefix(base, name+".") && strings.Contains(base, ".so") {
			return []string{path}, nil
		}
	}
	if path := findIn(libraryFolders(nil), name); path != "" {
		return []string{path}, nil
	}
	if path, err := exec.LookPath(name); err == nil {
		return []string{path}, nil
	}
	if isFile(name) {
		return []string{name}, nil
	}
	return nil, fmt.Errorf("%s is not among the target's files, the libraries or the programs on PATH; give its path", name)
}

// inRoot returns our path to the file that a process has at a path of its own, or "". Joining the two
// would let an absolute link lead to a file of ours.
func (t Target) inRoot(path string) string {
	if t.PID == 0 || !filepath.IsAbs(path) {
		return ""
	}
	root := procfs.Path(t.PID, "root")
	file, err := mapped.OpenIn(root, path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// The kernel gives the path within a mount namespace, but that of a chroot from outside it.
	resolved, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	opened, _ := file.Stat()
	for _, candidate := range []string{root + resolved, resolved} {
		if info, err := os.Stat(candidate); err == nil && os.SameFile(info, opened) {
			return candidate
		}
	}
	return ""
}

func (t Target) ownFiles() ([]string, error) {
	if t.PID != 0 {
		return mappedFiles(t.PID)
	}
	program, err := exec.LookPath(t.Command)
	if t.Command == "" {
		return nil, nil
	} else if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, fmt.Errorf("there is no command %s to look in", t.Command)
	}
	files := []string{program}
	for i := 0; i < len(files) && i < maxLibraries; i++ {
		for _, library := range neededBy(files[i]) {
			if !slices.Contains(files, library) {
				files = append(files, library)
			}
		}
	}
	return files, nil
}

func mappedFiles(pid int) (files []string, err error) {
	mappings, tid, err := procfs.Maps(pid)
	if err != nil {
		return nil, fmt.Errorf("cannot list the files of process %d: %w", pid, err)
	}
	for _, m := range mappings {
		path := procfs.Path(tid, "root") + m.Path
		if m.Executable && filepath.IsAbs(m.Path) && !slices.Contains(files, path) && isFile(path) {
			files = append(files, path)
		}
	}
	return files, nil
}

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

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
