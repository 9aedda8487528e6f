//go:build linux

package record

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/process/mapfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// findProbe returns nil if the event is not a probe.
func (r *Recorder) findProbe() (*bpf.Probe, error) {
	event, target := &r.options.Event, &r.options.Target
	if event.find == nil {
		return nil, nil
	}
	request := event.request
	request.Symbols = r.options.Modules.Symbols
	if len(target.Command) > 0 {
		request.Target.Command = target.Command[0]
	}
	pids := target.PIDs
	if len(pids) == 0 {
		pids = []int{0}
	}
	var probe *bpf.Probe
	for _, pid := range pids {
		request.Target.PID = pid
		found, err := event.find(request)
		if err == nil && probe != nil && probe.File != found.File && !mapfile.SameFile(probe.File, found.File) {
			err = fmt.Errorf("processes %d and %d have it in different files; record them apart", pids[0], pid)
		}
		if err != nil {
			return nil, r.cannotProbe(err)
		}
		probe = found
	}
	probe.Every, probe.Machine, probe.Cgroup = event.every, target.Machine, r.cgroup
	return probe, nil
}

func (r *Recorder) cannotProbe(err error) error {
	return fmt.Errorf("cannot record %s: %w", r.options.Event.name, err)
}

// startProbed starts a command, and holds it before its first instruction until it is probed.
func startProbed(cmd *exec.Cmd, probes *bpf.Sampler) error {
	return startTraced(cmd, func(pid int) error {
		if err := probes.Watch(pid); err != nil {
			return err
		}
		return unix.PtraceDetach(pid)
	})
}

// startTraced starts a command, which the calling thread holds before its first instruction until release lets it go.
func startTraced(cmd *exec.Cmd, release func(pid int) error) error {
	attributes := *cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	attributes.Ptrace = true
	cmd.SysProcAttr = &attributes
	if err := explainStart(cmd, cmd.Start()); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(pid, nil, 0, nil)
	}
	if err == nil {
		err = release(pid)
	}
	if err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return fmt.Errorf("cannot probe %s: %w", cmd.Args[0], err)
	}
	return nil
}

// childProber is a tracker that also probes each new process, since no child inherits a probe in a file.
type childProber struct {
	*tracker.Tracker
	probes *bpf.Sampler
	warn   func(error)
}

var errLateProbes = errors.New("a child process is probed a moment after it starts, so its first events may not be counted; with --cgroup all are")

func (p childProber) Fork(at uint64, parent, child capture.Thread) {
	if child.PID != parent.PID && p.probes.IsProbing() {
		p.warn(errLateProbes)
		if err := p.probes.Watch(child.PID); err != nil && !procfs.IsGone(err) {
			p.warn(fmt.Errorf("cannot probe a child process: %w", err))
		}
	}
	p.Tracker.Fork(at, parent, child)
}

func (p childProber) Exit(at uint64, thread capture.Thread) {
	if thread.TID == thread.PID { // the kernel knows a probed process by its main thread
		p.probes.Unwatch(thread.PID)
	}
	p.Tracker.Exit(at, thread)
}
