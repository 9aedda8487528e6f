//go:build linux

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

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A Target is what to record. One of its fields is set.
type Target struct {
	Command []string // started, and sampled with all that it starts from its first instruction on
	PID     int      // or the ID of any thread; sampled with its descendants and all that they start
	Cgroup  string   // a folder, or a path as /proc/PID/cgroup gives it
	Machine bool
}

// Start begins the sampling. The returned context is done when the command or the process has
// ended, or when ctx is. The command is nil unless the target is one.
func (r *Recorder) Start(ctx context.Context) (context.Context, *Command, error) {
	r.profile.Start = time.Now()
	if r.sampler.probes != nil {
		if err := r.sampler.probes.StartProbes(); err != nil {
			return nil, nil, r.cannotProbe(err)
		}
	}
	switch target := &r.options.Target; {
	case len(target.Command) > 0:
		return r.startCommand(ctx, target.Command)
	case target.PID != 0:
		ctx, err := r.startAttached(ctx, target.PID)
		return ctx, nil, err
	}
	if r.profile.Title = "every process"; r.cgroup != nil {
		r.profile.Title = "cgroup " + r.options.Target.Cgroup
	}
	if err := r.session.FollowMachine(r.cgroup); err != nil {
		return nil, nil, fmt.Errorf("cannot sample %s: %w", r.profile.Title, err)
	}
	return ctx, nil, nil
}

// openCgroup returns nil unless the target is a cgroup.
func (t *Target) openCgroup() (*os.File, error) {
	if t.Cgroup == "" {
		return nil, nil
	}
	for _, mount := range []string{"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/perf_event/"} {
		if _, err := os.Stat(mount + t.Cgroup + "/cgroup.procs"); err == nil {
			return os.Open(mount + t.Cgroup)
		}
	}
	return nil, fmt.Errorf("cannot sample cgroup %s: there is no such cgroup; give a folder under /sys/fs/cgroup", t.Cgroup)
}

func (r *Recorder) startCommand(ctx context.Context, args []string) (context.Context, *Command, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if errors.Is(cmd.Err, exec.ErrDot) { // the user's PATH says so, as it does to their shell
		cmd.Err = nil
	}
	r.profile.Title = strings.Join(args, " ")
	r.addJVMOptions(cmd)
	start := func() error { return explainStart(args[0], cmd.Start()) }
	if r.sampler.probes != nil {
		start = func() error { return startProbed(cmd, r.sampler.probes) }
	}
	if err := r.session.FollowChild(start); err != nil {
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

func (r *Recorder) startAttached(ctx context.Context, id int) (context.Context, error) {
	pid, err := r.attach(id)
	if procfs.IsGone(err) {
		err = errors.New("there is no such process; check its ID with ps")
	} else if errors.Is(err, os.ErrPermission) {
		err = errors.New("we may not read its mappings; run as root or with CAP_SYS_PTRACE")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sample process %d: %w", id, err)
	}
	return untilEnded(ctx, pid)
}

// untilEnded returns a context that is done once a process has ended, or ctx is.
func untilEnded(ctx context.Context, pid int) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	fd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		if cancel(); procfs.IsGone(err) {
			return ctx, nil
		}
		return nil, fmt.Errorf("cannot watch process %d: %w", pid, err)
	}
	process := os.NewFile(uintptr(fd), "process")
	conn, _ := process.SyscallConn() // it fails only for a nil file
	context.AfterFunc(ctx, func() { _ = process.Close() })
	go func() {
		defer cancel()
		_ = conn.Read(func(uintptr) bool { // it fails once the file is closed
			for {
				if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
	}()
	return ctx, nil
}

func (r *Recorder) attach(id int) (pid int, err error) {
	if pid, err = procfs.ProcessOf(id); err != nil {
		return 0, err
	}
	// The mappings are read once the events are in place, so that no change falls between the two.
	follow := func(pid int) error {
		start := vm.Now()
		err := r.session.FollowProcess(pid)
		if err == nil && r.sampler.probes != nil {
			err = r.sampler.probes.Watch(pid)
		}
		if err == nil {
			err = r.tracker.Adopt(pid, 0)
		}
		if err == nil && r.options.Event.waits {
			r.sampleSleepers(pid, start)
		}
		return err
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
