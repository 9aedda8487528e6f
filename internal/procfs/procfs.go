// Package procfs reads what Linux says about processes under /proc.
package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Path returns a path under a process's folder. The ID of any of its threads serves too, and is
// the only way in once the main thread has exited.
func Path(id int, elem string) string {
	if CheckNamespace() != nil {
		id = 0 // which nothing has: there the ID would be another process's
	}
	return "/proc/" + strconv.Itoa(id) + "/" + elem
}

// CheckNamespace fails if /proc calls processes by other IDs than we do, as after "unshare --pid".
var CheckNamespace = sync.OnceValue(func() error {
	self, _ := os.Readlink("/proc/self") // it leads nowhere in a namespace that we are not in
	if _, err := os.Lstat("/proc/self"); err == nil && self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace; mount this one's, as with 'unshare --mount-proc' or 'nsenter --pid --mount'")
	}
	return nil
})

// IsGone reports whether an error means that the process or thread no longer exists.
func IsGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// Threads lists the threads of a process, the main one first.
func Threads(pid int) ([]int, error) { return numberedEntries(Path(pid, "task")) }

func numberedEntries(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var ids []int
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Status is the state of one thread.
type Status struct {
	Name   string
	State  byte // as ps shows it: R, S, D, T, t, Z, ...
	Parent int  // the PID of the process's parent
}

// Exited reports whether the thread has ended and only waits to be reaped.
func (s Status) Exited() bool { return s.State == 'Z' || s.State == 'X' }

// ReadStatus returns the state of a thread.
func ReadStatus(tid int) (Status, error) {
	// The process-wide file sums over all threads, which makes reading each of them quadratic.
	path := Path(tid, "task/"+strconv.Itoa(tid)+"/stat")
	data, err := os.ReadFile(path)
	if err != nil {
		return Status{}, err
	}
	const state, parent = 0, 1
	name, fields := splitStat(data)
	if len(fields) <= parent {
		return Status{}, fmt.Errorf("cannot parse %s", path)
	}
	parentID, err := strconv.Atoi(fields[parent])
	return Status{Name: name, State: fields[state][0], Parent: parentID}, err
}

// splitStat returns the name in a stat file and the fields after it, of which a damaged one has none.
func splitStat(data []byte) (name string, fields []string) {
	// The name may hold any byte, parentheses included.
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	if open < 0 || end < open {
		return "", nil
	}
	return string(data[open+1 : end]), strings.Fields(string(data[end+1:]))
}

// ProcessOf returns the PID of the process that a thread belongs to.
func ProcessOf(tid int) (int, error) { return statusNumber(tid, "Tgid") }

// LiveThread returns a thread of the process that has not exited.
func LiveThread(pid int) (int, error) {
	if status, err := ReadStatus(pid); err != nil || !status.Exited() {
		return pid, err
	}
	tids, err := Threads(pid)
	if err != nil {
		return 0, err
	}
	for _, tid := range tids {
		if status, err := ReadStatus(tid); err == nil && !status.Exited() {
			return tid, nil
		}
	}
	return 0, syscall.ESRCH
}

// Descendants returns the other descendants of some processes, parents first, leaving out the caller
// and its own.
func Descendants(pids ...int) ([]int, error) {
	all, err := numberedEntries("/proc")
	if err != nil {
		return nil, err
	}
	leftOut := map[int]bool{os.Getpid(): true}
	for _, pid := range pids {
		leftOut[pid] = true
	}
	children := map[int][]int{}
	for _, other := range all {
		if status, err := ReadStatus(other); err == nil && !leftOut[other] {
			children[status.Parent] = append(children[status.Parent], other)
		}
	}
	family := slices.Clone(pids)
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family[len(pids):], nil
}

// Setting returns a number under /proc/sys, named as sysctl names it.
func Setting(name string) (int, error) {
	data, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(data)))
}
