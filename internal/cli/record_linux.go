package cli

import (
	"context"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/output/progress"
	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/record"
)

// localFlags are those for recording on this machine.
type localFlags struct {
	samplingFlags
	event, weight string
	every         uint64
	noJVMOptions  bool
	wakers        bool
}

func (f *localFlags) register(flags *pflag.FlagSet) {
	f.memory = record.DefaultMemoryBudget
	f.samplingFlags.register(flags, "copy stacks with `METHOD` bpf, perf or ptrace, which halts a thread for each sample; "+
		"auto is bpf where it is allowed, or else perf, and ptrace for an interpreter")
	flags.StringVarP(&f.event, "event", "e", "cpu", "the `EVENT` to sample: "+record.EventNames())
	flags.StringVar(&f.weight, "weight", "", "sum a probe's `ARGUMENT` in place of counting hits; arg0 is the first")
	flags.Uint64Var(&f.every, "every", 0, "sample one event in `N`, which then weighs for all of them; with -e heap, one byte in N (default 16384)")
	flags.BoolVar(&f.wakers, "wakers", false, "with -e offcpu or wall, add the stack of the thread that ended each wait")
	flags.BoolVar(&f.noJVMOptions, "no-jvm-options", false, "do not turn on DebugNonSafepoints in the JVMs that a command starts")
}

func (f *recordFlags) runLocal(cmd *cobra.Command, args []string) error {
	f.target.Command = args
	if err := f.samplingFlags.check(cmd.Flags(), "-p PID, --cgroup PATH, -a, --remote HOST:PORT or a command after --"); err != nil {
		return err
	} else if cmd.Flags().Changed("every") && (f.every < 1 || f.every > math.MaxUint32) {
		return usagef("--every must be from 1 to %d", uint32(math.MaxUint32))
	}
	event, err := record.ParseEvent(f.event, f.hz, f.every, f.weight)
	if err == nil && f.wakers {
		err = event.AddWakers()
	}
	if err != nil {
		return usageError{err}
	}
	targets, err := f.planOutputs()
	if err != nil {
		return err
	}
	options := f.recordOptions(event, f.moduleOptions())
	options.Timing = f.timing(targets)
	options.NoJVMOptions = f.noJVMOptions
	options.CommandLines = true
	options.MayHalt = true
	if err := options.CheckHalting(); err != nil && options.Capture == record.CapturePtrace {
		return usageError{err}
	}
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
			stop()
			if command != nil {
				command.Forward(received)
			}
		}
	}()

	timedOut := f.sample(ctx, func(ctx context.Context, show progress.Func) {
		restorePriority := record.RaisePriority()
		defer restorePriority()
		recorder.Run(ctx, func(p record.Progress) { show(p.Elapsed, p.Samples, p.Complete, p.Lost) })
	})
	if timedOut && command != nil {
		command.Forward(syscall.SIGTERM)
	}
	err = f.write(targets, recorder.Profile(), &f.stackFlags, summary.Options{MemoryRemedy: recorder.MemoryRemedy(), Names: summary.Names{Off: f.noSymbols}})
	if command == nil {
		return err
	}
	status := awaitCommand(command, f.target.Command[0], timedOut)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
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
