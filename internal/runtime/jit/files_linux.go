package jit

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// liveMap is the perf map of a process on this machine.
type liveMap struct {
	pid int
	// tmp is the process's own /tmp. It is held open, since a map may be written as the process ends.
	tmp      *os.File
	identity procfs.Identity
	current  unix.Stat_t
}

func findLiveMap(pid int) mapFinder {
	tid, err := procfs.LiveThread(pid)
	if err != nil {
		return nil
	}
	identity, err := procfs.ReadIdentity(pid)
	if err != nil {
		return nil
	}
	root, err := os.OpenFile(procfs.Path(tid, "root"), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer root.Close()
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	tmp, err := unix.Openat2(int(root.Fd()), "tmp", &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if errors.Is(err, unix.ENOSYS) {
		tmp, err = unix.Openat(int(root.Fd()), "tmp", flags|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return nil
	}
	return &liveMap{pid: pid, tmp: os.NewFile(uintptr(tmp), "/tmp"), identity: identity}
}

func (m *liveMap) path() string { return "/tmp/" + perfMapName(m.identity.OwnPID) }
func (m *liveMap) close()       { _ = m.tmp.Close() } // it was only searched

func (m *liveMap) open(current *os.File) (*os.File, error) {
	// Until it is known to be a plain file this is only a reference: opening a device has effects.
	reference, err := unix.Openat(int(m.tmp.Fd()), perfMapName(m.identity.OwnPID), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(reference)
	var stat unix.Stat_t
	if err := unix.Fstat(reference, &stat); err != nil || current != nil && stat.Dev == m.current.Dev && stat.Ino == m.current.Ino {
		return nil, err
	}
	// Some file systems keep only whole seconds.
	const slack = time.Second
	switch owner := int(stat.Uid); {
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, errNotPlain
	case !m.mayOwn(owner):
		return nil, wrongOwner(owner, m.identity.UIDs[0])
	case time.Unix(stat.Mtim.Unix()).Before(m.identity.Started.Add(-slack)):
		return nil, errors.New("it is older than the process, so an earlier one with that ID left it")
	}
	m.current = stat
	return os.OpenFile("/proc/self/fd/"+strconv.Itoa(reference), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func (m *liveMap) mayOwn(owner int) bool {
	if owner == 0 || slices.Contains(m.identity.UIDs, owner) {
		return true
	}
	// The process may have changed its user since.
	now, err := procfs.ReadIdentity(m.pid)
	return err == nil && now.Started.Sub(m.identity.Started).Abs() < time.Second && slices.Contains(now.UIDs, owner)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
