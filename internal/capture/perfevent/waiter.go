//go:build linux

package perfevent

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A waiter sleeps in Go's own poller. Each return from a blocking system call would set the runtime's
// monitor thread polling every 20 µs, which was measured at a tenth of a recording's cost.
type waiter struct {
	set         int      // for epoll
	file        *os.File // holds the set, which is only ever polled
	conn        syscall.RawConn
	interrupted atomic.Bool
}

func newWaiter() (*waiter, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, explain(err)
	}
	err = unix.SetNonblock(set, true)
	w := &waiter{set: set, file: os.NewFile(uintptr(set), "sample rings")}
	w.conn, _ = w.file.SyscallConn() // it fails only for a nil file
	// Only a file that the poller has taken can have a deadline.
	err = errors.Join(err, w.file.SetReadDeadline(time.Time{}))
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	return w, nil
}

func (w *waiter) add(fd int) error {
	return unix.EpollCtl(w.set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN})
}

// wait returns when a descriptor next wakes its reader. Wake-ups from before the call may be
// forgotten, so ready says whether there was one that must not be.
func (w *waiter) wait(timeout time.Duration, ready func() bool) {
	_ = w.file.SetReadDeadline(time.Now().Add(timeout))
	slept := false
	_ = w.conn.Read(func(uintptr) bool { // its error is the timeout
		done := slept || w.interrupted.Load() || ready()
		slept = true
		return done
	})
}

func (w *waiter) interrupt() {
	w.interrupted.Store(true)
	_ = w.file.SetReadDeadline(time.Now())
}
