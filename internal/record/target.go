package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// Start starts a command, and samples it and all that it starts from the first instruction on.
// The returned context is done when the command has ended, or when ctx is.
func (r *Recorder) Start(ctx context.Context, args []string) (context.Context, *Command, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if errors.Is(cmd.Err, exec.ErrDot) { // the user's PATH says so, as it does to their shell
		cmd.Err = nil
	}
	r.profile.Title, r.profile.Start = strings.Join(args, " "), time.Now()
	if err := r.session.FollowChild(func() error { return explainStart(args[0], cmd.Start()) }); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	command := &Command{cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Status reads the outcome
		close(command.ended)
		cancel()
	}()
	return ctx, command, nil
}

func explainStart(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("cannot run %s: no such command; install it, or give its path", name)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot run %s: it or its interpreter does not exist; check the path", name)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot run %s: it is not an executable file for this user; check its mode", name)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("cannot run %s: it is not a program for this machine; a script needs a #! line", name)
	default:
		return fmt.Errorf("cannot run %s: %w", name, err)
	}
}

// Attach samples a running process, its descendants, and all that they start. The ID of any of its
// threads will do. The returned context is done when the process has ended, or when ctx is.
func (r *Recorder) Attach(ctx context.Context, id int) (context.Context, error) {
	pid, err := r.attach(id)
	if procfs.IsGone(err) {
		err = errors.New("there is no such process; check its ID with ps")
	} else if errors.Is(err, os.ErrPermission) {
		err = errors.New("we may not read its mappings; run as root or with CAP_SYS_PTRACE")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sample process %d: %w", id, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for tick := time.Tick(readInterval); ctx.Err() == nil; <-tick {
			if _, err := procfs.LiveThread(pid); procfs.IsGone(err) {
				return
			}
		}
	}()
	return ctx, nil
}

func (r *Recorder) attach(id int) (pid int, err error) {
	if pid, err = procfs.ProcessOf(id); err != nil {
		return 0, err
	}
	r.profile.Start = time.Now()
	// The mappings are read once the events are in place, so that no change falls between the two.
	follow := func(pid int) error {
		if err := r.session.FollowProcess(pid); err != nil {
			return err
		}
		return r.tracker.Adopt(pid, 0)
	}
	if err := follow(pid); err != nil {
		return 0, err
	}
	r.profile.Title = fmt.Sprintf("%s (process %d)", r.tracker.ProcessName(pid), pid)
	descendants, err := procfs.Descendants(pid)
	for _, child := range descendants {
		if err := follow(child); err != nil && !procfs.IsGone(err) {
			r.modules.Warn(fmt.Errorf("cannot sample child process %d: %w", child, err))
		}
	}
	return pid, err
}
