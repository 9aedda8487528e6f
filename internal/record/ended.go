//go:build linux

package record

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// untilEnded returns a context that is done once all of some processes have ended, or ctx is.
func untilEnded(ctx context.Context, pids []int) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, pid := range pids {
		fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
		if procfs.IsGone(err) {
			continue
		} else if err != nil {
			cancel()
			return nil, fmt.Errorf("cannot watch process %d: %w", pid, err)
		}
		process := os.NewFile(uintptr(fd), "process")
		context.AfterFunc(ctx, func() { _ = process.Close() })
		running.Go(func() { awaitEnd(process) })
	}
	go func() {
		running.Wait()
		cancel()
	}()
	return ctx, nil
}

// awaitExit returns when a child of ours has ended, and leaves it to be reaped.
func awaitExit(pid int) {
	for {
		if ended, err := untilEnded(context.Background(), []int{pid}); err == nil {
			<-ended.Done()
			return
		}
		time.Sleep(readInterval) // for a descriptor to come free
	}
}

// awaitEnd also returns when the process's descriptor is closed.
func awaitEnd(process *os.File) {
	conn, _ := process.SyscallConn() // it fails only for a nil file
	_ = conn.Read(func(fd uintptr) bool {
		for {
			if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
}
