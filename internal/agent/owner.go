//go:build linux

package agent

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// An owner says whose a spooled profile is. It is a digest of the store and the tenant, in hex.
type owner string

// unmarked is the owner of a file whose name does not say, as in version 1 of the spool.
const unmarked owner = "unmarked"

func ownerOf(digest uint64) owner { return owner(fmt.Sprintf("%016x", digest)) }

func (o owner) digest() uint64 {
	digest, _ := strconv.ParseUint(string(o), 16, 64) // isValid tells
	return digest
}

func (o owner) isValid() bool { return o == unmarked || o == ownerOf(o.digest()) }

// IsOwner reports whether text is a name by which the log could call an owner of spooled profiles.
func IsOwner(text string) bool { return owner(text).isValid() }

// lock describes the byte of a folder that stands for the owner. Such a lock needs no file, and ends
// with its process.
func (o owner) lock(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(o.digest() >> 2), Len: 1}
}

// runIn tells other agents, until the result is closed, that the owner's files in a folder are looked after.
func (o owner) runIn(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err == nil {
		// Where there are no locks, a full spool loses its oldest files, whoever they belong to.
		_ = unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, o.lock(unix.F_RDLCK))
	}
	return dir, err
}

func (o owner) isRunningIn(path string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	lock := o.lock(unix.F_WRLCK)
	return unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
}

// adopt makes the files of some owners ours, and says what else waits for an agent that is not running.
func (f *folder) adopt(owners []string, log *slog.Logger) {
	adopted, left := map[owner]int{}, map[owner]int{}
	for _, file := range f.all() {
		switch {
		case file.owner == f.owner:
		case slices.Contains(owners, string(file.owner)) && os.Rename(file.path, f.pathFor(file.start, f.owner)) == nil:
			adopted[file.owner]++
		default:
			left[file.owner]++
		}
	}
	for _, o := range slices.Sorted(maps.Keys(adopted)) {
		log.Info("adopted spooled profiles", "count", adopted[o], "owner", o)
	}
	for _, o := range slices.Sorted(maps.Keys(left)) {
		if !o.isRunningIn(f.path) {
			log.Warn("the spool holds profiles that may be for another store or tenant, and they are not sent; if they are for this one, start with --adopt "+string(o),
				"count", left[o], "owner", o, "spool", f.path)
		}
	}
}
