package cli

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/output/threads"
)

type dumpFlags struct {
	stackFlags
	remote  remoteFlags
	format  string
	samples int
}

func dumpCommand() *cobra.Command {
	var f dumpFlags
	cmd := &cobra.Command{
		Use:   "dump [flags] (PID | FILE | --remote HOST:PORT)",
		Short: "Show the stack of every thread of a running process, a core file or a device",
		Long: `Show the stack of every thread, and every goroutine, of a running process, a core file, a Zephyr
coredump, or the target of a GDB stub. A blocked thread has what it waits for, and who holds that.
Deadlocks come first.

A process is halted while its registers and stacks are copied, and Node or a JVM also while they are
walked. A core may be compressed with zstd, lz4, xz or gzip. A number is taken as a process ID, so
write ./1234 for a file of that name.`,
		Example: `  truestack dump 4312
  truestack dump 4312 --samples 10
  truestack dump core.zst --format json
  truestack dump core --elf ./app --sysroot ./rootfs
  truestack dump console.log --elf zephyr.elf
  truestack dump --remote localhost:3333 --elf zephyr.elf`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.remote.ELF, "elf", "", "the program `FILE`, if it is not where the dump says")
	flags.StringVar(&f.remote.Sysroot, "sysroot", "", "look for the dump's files, and for debug files, below `DIR`")
	flags.StringVar(&f.remote.Address, "remote", "", remoteUsage)
	flags.StringVar(&f.format, "format", "text", "the `FORMAT`: text or json")
	flags.IntVar(&f.samples, "samples", 1, "take `N` dumps of a process, 0.1 s apart, and say which threads are stuck, spinning or busy")
	f.register(flags)
	return cmd
}

func (f *dumpFlags) run(cmd *cobra.Command, args []string) error {
	if f.format != "text" && f.format != "json" {
		return usagef("unknown format %q: use text or json", f.format)
	}
	if f.samples < 1 || f.samples > dump.MaxSamples {
		return usagef("--samples must be from 1 to %d", dump.MaxSamples)
	}
	if err := f.check(); err != nil {
		return err
	}
	result, err := f.take(cmd, args, dump.Options{ELF: f.remote.ELF, Sysroot: f.remote.Sysroot, Modules: f.moduleOptions(), Filter: f.filter})
	if err != nil {
		return err
	}
	if f.format == "json" {
		return threads.WriteJSON(os.Stdout, result)
	}
	return threads.WriteText(os.Stdout, result, terminal.WantsColor(os.Stdout))
}

// take chooses the source.
func (f *dumpFlags) take(cmd *cobra.Command, args []string, options dump.Options) (*dumped.Process, error) {
	const needsProcess = "--samples is for a running process"
	if f.remote.Address != "" {
		if f.samples > 1 {
			return nil, usagef(needsProcess)
		}
		if err := f.remote.check(cmd.Flags(), args); err != nil {
			return nil, err
		}
		// A signal must not end us while the target is halted.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return dump.Remote(ctx, f.remote.Address, options)
	}
	if len(args) != 1 {
		return nil, usagef("name one process ID, one file, or --remote HOST:PORT")
	}
	switch pid, err := strconv.Atoi(args[0]); {
	case err != nil && f.samples > 1:
		return nil, usagef(needsProcess)
	case err != nil:
		return dump.File(args[0], options)
	case pid <= 0:
		return nil, usagef("a process ID must be above 0")
	case f.remote.ELF != "" || f.remote.Sysroot != "":
		return nil, usagef("--elf and --sysroot are for files: a running process leads to its own")
	case f.samples > 1:
		return dump.Samples(pid, f.samples, options)
	default:
		return dump.Process(pid, options)
	}
}
