//go:build linux

package probe

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Target is what will be probed: a running process, a command about to start, or, if both are
// zero, many processes.
type Target struct {
	PID     int
	Command string
}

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
		if !isFile(path) && hasInode(m.Path, m.File.Inode) { // the kernel gives the paths of a chroot from outside it
			path = m.Path
		}
		if m.Executable && filepath.IsAbs(m.Path) && !slices.Contains(files, path) && isFile(path) {
			files = append(files, path)
		}
	}
	return files, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func hasInode(path string, inode uint64) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Ino == inode
}
