package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/progress"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/record"
)

type recordFlags struct {
	stackFlags
	samplingFlags
	outputFlags
	every    uint64
	weight   string
	duration time.Duration
	event    string

	noJVMOptions bool
}

func recordCommand() *cobra.Command {
	f := recordFlags{samplingFlags: samplingFlags{hz: 999, memory: 1 << 30}}
	cmd := &cobra.Command{
		Use:   "record [flags] (-p PID | --cgroup PATH | -a | -- COMMAND...)",
		Short: "Sample a program's stacks and write a profile",
		Long: `Sample a command or a running process, with all its threads and children, or a cgroup, or the
whole machine, and write a profile.

The command keeps its standard streams, and its exit status becomes ours. Ctrl-C ends the recording
and still writes the profile.`,
		Example: `  truestack record -- sqlite3 app.db 'select count(*) from events'
  truestack record -p 4312 -d 30s -o app.pb.gz -o app.html
  truestack record -e offcpu -p 4312 -d 10s
  truestack record -e uprobe:libc.so.6:malloc --weight arg0 -- ./app
  truestack record --cgroup /sys/fs/cgroup/system.slice/nginx.service -d 1m
  truestack record -o - --format folded -- make -j8 > build.folded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil {
				return err
			}
			return f.run()
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	f.samplingFlags.register(flags)
	flags.DurationVarP(&f.duration, "duration", "d", 0, "stop after `TIME`, such as 30s; a command is then sent SIGTERM")
	flags.StringVarP(&f.event, "event", "e", "cpu", "the `EVENT` to sample: "+record.EventNames())
	flags.StringVar(&f.weight, "weight", "", "sum a probe's `ARGUMENT` in place of counting hits; arg0 is the first")
	flags.Uint64Var(&f.every, "every", 0, "sample one event in `N`, which then weighs for all of them")
	flags.BoolVar(&f.noJVMOptions, "no-jvm-options", false, "do not turn on DebugNonSafepoints in the JVMs that a command starts")
	f.stackFlags.register(flags)
	f.outputFlags.register(flags, " (default truestack.pb.gz and truestack.html)")
	return cmd
}

func (f *recordFlags) check(cmd *cobra.Command, command []string) error {
	f.target.Command = command
	if err := f.samplingFlags.check(cmd.Flags(), "-p PID, --cgroup PATH, -a or a command after --"); err != nil {
		return err
	}
	f.keyGiven = cmd.Flags().Changed("by")
	switch {
	case f.duration < 0:
		return usagef("-d must not be negative")
	case cmd.Flags().Changed("every") && (f.every < 1 || f.every > math.MaxUint32):
		return usagef("--every must be from 1 to %d", uint32(math.MaxUint32))
	case f.format != "" && len(f.outputs) == 0:
		return usagef("--format needs -o, as in '-o - --format %s'", f.format)
	}
	return f.stackFlags.check()
}

func (f *recordFlags) run() error {
	event, err := record.ParseEvent(f.event, f.hz, f.every, f.weight)
	if err != nil {
		return usageError{err}
	}
	targets, err := f.plan("truestack.pb.gz", "truestack.html")
	if err != nil {
		return err
	}
	options := f.recordOptions(event, f.moduleOptions())
	options.KeepTimes, options.NoJVMOptions = output.WantTimes(targets), f.noJVMOptions
	recorder, err := record.New(options)
	if err != nil {
		return err
	}
	defer recorder.Close()

	// These stay caught until we exit, so that none can cut the writing short.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ctx, command, err := recorder.Start(ctx)
	if err != nil {
		return err
	}
	go func() {
		for received := range signals {
			if stop(); command != nil {
				command.Forward(received)
			}
		}
	}()

	timedOut := f.sample(ctx, recorder)
	if timedOut && command != nil {
		command.Forward(syscall.SIGTERM)
	}
	err = f.write(targets, recorder.Profile(), f.filter, summary.Options{MemoryRemedy: recorder.MemoryRemedy()})
	if command == nil {
		return err
	}
	status := awaitCommand(command, f.target.Command[0], timedOut)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

// sample runs the recording and reports whether it was the time limit that ended it.
func (f *recordFlags) sample(ctx context.Context, recorder *record.Recorder) bool {
	if f.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.duration)
		defer cancel()
	}
	line := progress.New(os.Stderr)
	defer line.Close()
	recorder.Run(ctx, func(p record.Progress) {
		line.Update(func() string {
			return fmt.Sprintf("truestack: recording for %.1f s: %d samples, %d incomplete, %d lost. Ctrl-C stops.",
				p.Elapsed.Seconds(), p.Samples, p.Samples-p.Complete, p.Lost)
		})
	})
	return errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// awaitCommand returns the command's exit status. Being ended by our own time limit is a success.
func awaitCommand(command *record.Command, name string, timedOut bool) int {
	select {
	case <-command.Ended():
	case <-time.After(time.Second):
		warnf("the profile is written; waiting for %s to exit", name)
	}
	status, killedBy := command.Status()
	switch {
	case timedOut && killedBy == syscall.SIGTERM:
		return 0
	case killedBy != 0 && killedBy != syscall.SIGINT && killedBy != syscall.SIGTERM:
		warnf("%s ended with signal %d (%v)", name, int(killedBy), killedBy)
	}
	return status
}
