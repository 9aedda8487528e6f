package cli

import (
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/output/threads"
)

type dumpFlags struct {
	stackFlags
	elf, sysroot, format string
}

func dumpCommand() *cobra.Command {
	var f dumpFlags
	cmd := &cobra.Command{
		Use:   "dump [flags] (PID | FILE)",
		Short: "Show the stack of every thread of a running process or a core file",
		Long: `Show the stack of every thread, and every goroutine, of a running process or a core file.

A process is halted only while its registers and stacks are copied. A number is taken as a process
ID, so write ./1234 for a file of that name.`,
		Example: `  truestack dump 4312
  truestack dump core.zst --format json
  truestack dump core --elf ./app --sysroot ./rootfs`,
		RunE: func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.elf, "elf", "", "the program `FILE`, if it is not where the dump says")
	flags.StringVar(&f.sysroot, "sysroot", "", "look for the dump's files, and for debug files, below `DIR`")
	flags.StringVar(&f.format, "format", "text", "the `FORMAT`: text or json")
	f.register(flags)
	return cmd
}

func (f *dumpFlags) run(args []string) error {
	if f.format != "text" && f.format != "json" {
		return usagef("unknown format %q: use text or json", f.format)
	}
	if err := f.check(); err != nil {
		return err
	}
	result, err := f.take(args, dump.Options{ELF: f.elf, Sysroot: f.sysroot, Modules: f.moduleOptions(), Filter: f.filter})
	if err != nil {
		return err
	}
	if f.format == "json" {
		return threads.WriteJSON(os.Stdout, result)
	}
	return threads.WriteText(os.Stdout, result, terminal.WantsColor(os.Stdout))
}

// take chooses the source.
func (f *dumpFlags) take(args []string, options dump.Options) (*threads.Process, error) {
	if len(args) != 1 {
		return nil, usagef("name one process ID or one file")
	}
	switch pid, err := strconv.Atoi(args[0]); {
	case err != nil:
		return dump.File(args[0], options)
	case pid <= 0:
		return nil, usagef("a process ID must be above 0")
	case f.elf != "" || f.sysroot != "":
		return nil, usagef("--elf and --sysroot are for files: a running process leads to its own")
	default:
		return dump.Process(pid, options)
	}
}
