//go:build linux

package record

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// A Command is a target that we started.
type Command struct {
	cmd     *exec.Cmd
	ended   chan struct{}
	outcome error // of its Wait, once it has ended
}

// Ended is closed when the command has ended.
func (c *Command) Ended() <-chan struct{} { return c.ended }

// Finish kills a command that is still running, which is then no failure of its own, and waits for it.
// One that [exec.CommandContext] has tied to the context may have been killed already.
func (c *Command) Finish(ctx context.Context) error {
	select {
	case <-c.ended:
		if state := c.cmd.ProcessState; ctx.Err() != nil && state != nil && !state.Exited() {
			return nil
		}
		return c.outcome
	default:
		_ = c.cmd.Process.Kill() // it may have ended just now
		<-c.ended
		return nil
	}
}

// Forward passes on a signal that we received, unless the command has had it too: a terminal sends
// Ctrl-C to the whole foreground group, and a second one means "quit now" to many programs.
func (c *Command) Forward(signal os.Signal) {
	if signal != syscall.SIGINT || !inForeground() {
		_ = c.cmd.Process.Signal(signal) // it may have ended
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// cpuTime returns the time of a command that has ended, with that of the children that it waited for.
func (c *Command) cpuTime() (charged procfs.CPUTime, ended bool) {
	select {
	case <-c.ended:
		return procfs.CPUTime{User: c.cmd.ProcessState.UserTime(), Kernel: c.cmd.ProcessState.SystemTime()}, true
	default:
		return procfs.CPUTime{}, false
	}
}

// Status waits for the command and returns its exit status as a shell would, and the signal that
// ended it, if any.
func (c *Command) Status() (int, syscall.Signal) {
	<-c.ended
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), status.Signal()
	}
	return c.cmd.ProcessState.ExitCode(), 0
}
