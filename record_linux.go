package truestack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/record"
)

func (o *RecordOptions) recordCommand(ctx context.Context, cmd *exec.Cmd) (*Profile, error) {
	switch {
	case cmd == nil:
		return nil, errors.New("cannot record a nil command")
	case cmd.Process != nil:
		return nil, errors.New("cannot record a command that has been started; use RecordProcess")
	}
	cmd.WaitDelay = cmp.Or(cmd.WaitDelay, time.Second)
	if len(cmd.Args) == 0 {
		cmd.Args = []string{cmd.Path}
	}
	return o.record(ctx, record.Target{Command: cmd.Args, Prepared: cmd})
}

func (o *RecordOptions) recordProcess(ctx context.Context, pid int) (*Profile, error) {
	switch {
	case pid <= 0:
		return nil, failure.New(failure.ErrNoProcess, "a process ID must be above 0")
	case pid == os.Getpid():
		return nil, errors.New("a process cannot record itself; record it from another")
	}
	return o.record(ctx, record.Target{PIDs: []int{pid}})
}

func (o *RecordOptions) record(ctx context.Context, target record.Target) (*Profile, error) {
	if o.Hz < 0 || o.Hz > record.MaxHz {
		return nil, fmt.Errorf("the rate must be from 1 to %d", record.MaxHz)
	}
	event, err := record.ParseEvent(cmp.Or(o.Event, "cpu"), cmp.Or(o.Hz, record.DefaultHz), 0, "")
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	modules := moduleOptions(o.DebugDirs, o.Warn)
	modules.MemoryBudget = objfile.HeapSize() + record.DefaultMemoryBudget // the host's own data is not ours to free
	recorder, err := record.New(record.Options{
		Target: target, Event: event, Capture: record.CaptureAuto, MayHalt: true, StackLimit: record.DefaultStackLimit,
		Timing: profile.BoundedTimes, CommandLines: true, Modules: modules,
	})
	if err != nil {
		return nil, err
	}
	defer recorder.Close()
	sampling, command, err := recorder.Start(ctx)
	if err != nil {
		return nil, err
	}
	recorder.Run(sampling, func(record.Progress) {})
	if command != nil {
		err = command.Finish(ctx)
	}
	return &Profile{*recorder.Profile()}, err
}
