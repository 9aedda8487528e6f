package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/output/progress"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/record"
)

type recordFlags struct {
	stackFlags
	outputFlags
	localFlags
	remote   remoteFlags
	hz       int
	duration time.Duration
}

func recordCommand() *cobra.Command {
	f := recordFlags{hz: record.DefaultHz}
	cmd := &cobra.Command{
		Use:   "record [flags] (-p PID... | --cgroup PATH | -a | --remote HOST:PORT --elf FILE | -- COMMAND...)",
		Short: "Sample a program's stacks and write a profile",
		Long: `Sample a command or running processes, with all their threads and children, or a cgroup, or the
whole machine, or a device behind a GDB stub, and write a profile.

The command keeps its standard streams, and its exit status becomes ours. Ctrl-C ends the recording
and still writes the profile.`,
		Example: `  truestack record -- sqlite3 app.db 'select count(*) from events'
  truestack record -p 4312 -d 30s -o app.pb.gz -o app.html
  truestack record -e offcpu -p 4312 -d 10s
  truestack record -e uprobe:libc.so.6:malloc --weight arg0 -- ./app
  truestack record --cgroup /sys/fs/cgroup/system.slice/nginx.service -d 1m
  truestack record --remote localhost:3333 --elf zephyr.elf -d 30s
  truestack record -o - --format folded -- make -j8 > build.folded`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	registerRate(flags, &f.hz)
	flags.DurationVarP(&f.duration, "duration", "d", 0, "stop after `TIME`, such as 30s; a command is then sent SIGTERM")
	f.localFlags.register(flags)
	f.remote.register(flags)
	f.stackFlags.register(flags)
	f.outputFlags.register(flags, " (default truestack.pb.gz and truestack.html)")
	return cmd
}

func registerRate(flags *pflag.FlagSet, hz *int) {
	flags.IntVarP(hz, "frequency", "F", *hz, "take `HZ` samples for each second of a thread's CPU time")
}

func checkRate(hz int) error {
	if hz < 1 || hz > record.MaxHz {
		return usagef("-F must be from 1 to %d", record.MaxHz)
	}
	return nil
}

func (f *recordFlags) run(cmd *cobra.Command, command []string) error {
	f.keyGiven = cmd.Flags().Changed("by")
	f.choices = choices(cmd)
	switch err := cmp.Or(checkRate(f.hz), f.check()); {
	case err != nil:
		return err
	case f.duration < 0:
		return usagef("-d must not be negative")
	case f.format != "" && len(f.outputs) == 0:
		return usagef("--format needs -o, as in '-o - --format %s'", f.format)
	case f.remote.given():
		return f.runRemote(cmd, command)
	}
	return f.runLocal(cmd, command)
}

func (f *recordFlags) planOutputs() ([]output.Target, error) {
	return f.plan("truestack.pb.gz", "truestack.html")
}

// sample runs a recording under the time limit, and reports whether it was that which ended it.
func (f *recordFlags) sample(ctx context.Context, run func(context.Context, progress.Func)) bool {
	if f.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.duration)
		defer cancel()
	}
	line := progress.New(os.Stderr)
	defer line.Close()
	run(ctx, func(elapsed time.Duration, samples, complete, lost uint64) {
		line.Update(func() string {
			return fmt.Sprintf("truestack: recording for %.1f s: %d samples, %d incomplete, %d lost. Ctrl-C stops.", elapsed.Seconds(), samples, samples-complete, lost)
		})
	})
	return errors.Is(ctx.Err(), context.DeadlineExceeded)
}

func (f *recordFlags) runRemote(cmd *cobra.Command, args []string) error {
	const usualHz = 99 // a probe takes milliseconds to halt a target
	if err := f.remote.check(cmd.Flags(), args, "pid", "cgroup", "all", "event", "every", "weight", "wakers", "capture"); err != nil {
		return err
	} else if !cmd.Flags().Changed("frequency") {
		f.hz = usualHz
	}
	targets, err := f.planOutputs()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	f.remote.Modules = f.moduleOptions()
	remote, err := firmware.Attach(ctx, f.remote.RemoteOptions)
	if err != nil {
		return err
	}
	var p *profile.Profile
	f.sample(ctx, func(ctx context.Context, show progress.Func) {
		p, err = remote.Record(ctx, firmware.RecordOptions{Hz: f.hz, Timing: f.timing(targets), Progress: show})
	})
	return cmp.Or(err, remote.Close(), f.write(targets, p, &f.stackFlags, summary.Options{Names: summary.Names{Off: f.noSymbols}}))
}
