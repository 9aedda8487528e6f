//go:build linux

package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/process"
)

// A Target is what to record. One of its first four fields is set.
type Target struct {
	Command []string // started, and sampled with all that it starts from its first instruction on
	PIDs    []int    // or the IDs of any threads; sampled with their descendants and all that they start
	Cgroup  string   // a folder, or a path as /proc/PID/cgroup gives it
	Machine bool
	// Prepared, if not nil, is the Command with streams and settings of its own. Otherwise that shares ours.
	Prepared *exec.Cmd
}

// isFamily reports whether the target is some processes and their descendants.
func (t *Target) isFamily() bool { return len(t.Command) > 0 || len(t.PIDs) > 0 }

// Start begins the sampling. The returned context is done when the command or all the processes have
// ended, or when ctx is. The command is nil unless the target is one.
func (r *Recorder) Start(ctx context.Context) (context.Context, *Command, error) {
	r.profile.Start = time.Now()
	r.profile.StartTime = clock.Now()
	if r.sampler.probes != nil {
		if err := r.sampler.probes.StartProbes(); err != nil {
			return nil, nil, r.cannotProbe(err)
		}
	}
	if r.sampler.hasFamily() {
		if err := r.session.CountOnWholeCPUs(); err != nil {
			return nil, nil, cannotSample(err)
		}
	}
	switch target := &r.options.Target; {
	case len(target.Command) > 0:
		return r.startCommand(ctx, target.Command)
	case len(target.PIDs) > 0:
		ctx, err := r.startAttached(ctx, target.PIDs)
		return ctx, nil, err
	}
	var accounts meter = machineMeter{}
	r.profile.Title = "every process"
	if r.cgroup != nil {
		accounts = cgroupMeter{r.cgroup.Name()}
		r.profile.Title = "cgroup " + r.options.Target.Cgroup
	}
	if err := r.session.FollowMachine(r.cgroup); err != nil {
		return nil, nil, fmt.Errorf("cannot sample %s: %w", r.profile.Title, err)
	}
	if charged, precision, err := accounts.read(); err == nil && r.options.Event.timer > 0 { // version 1 cgroups have none
		first := reading{charged: charged, precision: precision}
		r.audit = audit{meter: accounts, first: first, latest: first}
	}
	return ctx, nil, nil
}

// meterFamily returns a meter with no members, which the audit uses if the event is a timer's.
func (r *Recorder) meterFamily(command *Command) *familyMeter {
	m := &familyMeter{command: command, others: r.tracker.LivePIDs, known: map[int]bool{}}
	if r.options.Event.timer > 0 {
		r.audit.meter = m
	}
	return m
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
	cmd := r.options.Target.Prepared
	if cmd == nil {
		cmd = exec.Command(args[0], args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		if errors.Is(cmd.Err, exec.ErrDot) { // the user's PATH says so, as it does to their shell
			cmd.Err = nil
		}
	}
	r.profile.Title = strings.Join(args, " ")
	if !r.options.NoJVMOptions {
		cmd.Env = process.LaunchEnvironment(cmd.Environ())
	}
	start := func() error { return explainStart(cmd, cmd.Start()) }
	var traced <-chan struct{} // closed when the command's stops can no longer be taken for its end
	switch {
	case r.heap != nil:
		start = func() (err error) {
			traced, err = r.heap.prober.startHeld(cmd)
			return err
		}
	case r.sampler.probes != nil:
		start = func() error { return startProbed(cmd, r.sampler.probes) }
	case r.sampler.hasFamily():
		start = func() error {
			if err := r.sampler.program.AddChildren(); err != nil {
				return cannotSample(err)
			}
			return explainStart(cmd, cmd.Start())
		}
	}
	if err := r.source.FollowChild(start); err != nil {
		return nil, nil, err
	}
	if r.sampler.onlyHalts() {
		r.sampler.halter.FollowNew(cmd.Process.Pid)
		r.sampler.halter.Start()
	}
	ctx, cancel := context.WithCancel(ctx)
	command := &Command{cmd: cmd, ended: make(chan struct{})}
	r.meterFamily(command).add(cmd.Process.Pid, true)
	go func() {
		if r.sampler.halter != nil {
			awaitExit(cmd.Process.Pid) // or else Wait would take a halt for its end
		}
		if traced != nil {
			<-traced
		}
		command.outcome = cmd.Wait()
		close(command.ended)
		cancel()
	}()
	return ctx, command, nil
}

// explainStart keeps what the error matches.
func explainStart(cmd *exec.Cmd, err error) error {
	if err == nil {
		return nil
	}
	cause := err.Error()
	_, dirErr := os.Stat(cmp.Or(cmd.Dir, "."))
	switch {
	case cmd.Dir != "" && dirErr != nil:
		cause = dirErr.Error()
	case errors.Is(err, exec.ErrNotFound):
		cause = "no such command; install it, or give its path"
	case errors.Is(err, fs.ErrNotExist):
		cause = "it or its interpreter does not exist; check the path"
	case errors.Is(err, fs.ErrPermission):
		cause = "it is not an executable file for this user; check its mode"
	case errors.Is(err, syscall.ENOEXEC):
		cause = "it is not a program for this machine; a script needs a #! line"
	}
	return failure.Of(err, fmt.Errorf("cannot run %s: %s", cmd.Args[0], cause))
}
