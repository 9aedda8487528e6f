package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/internal/verify/remote"
)

type verifyFlags struct {
	check            verify.Options
	from             string
	after            time.Duration
	remote           remoteFlags
	format, unwinder string
	strict           bool
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [flags] (-- COMMAND... | --remote HOST:PORT --elf FILE)",
		Short: "Check the stack at every instruction of a command against the calls that really ran",
		Long: `Verify runs a command one instruction at a time, keeps a shadow stack of the calls that really
ran, and compares the unwinder's stack with it at each one. It exits with 1 if any stack is wrong
without saying so. The command's own output goes to standard error.`,
		Example: `  truestack verify -- sqlite3 :memory: 'select 1'
  truestack verify --strict --from my_assembly --steps 100000 -- ./test
  truestack verify --unwinder frame-pointer -- ./app
  truestack verify --remote localhost:1234 --elf zephyr.elf --steps 50000`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.remote.given() {
				if err := f.remote.check(cmd.Flags(), args, "after"); err != nil {
					return err
				}
			}
			return f.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.Int64Var(&f.check.Steps, "steps", 0, "end the command after `N` instructions (default: let it finish)")
	flags.StringVar(&f.from, "from", "", "start at the first call of the function `SYMBOL`")
	flags.DurationVar(&f.after, "after", 0, "start after the command has run for `DURATION`")
	flags.StringVar(&f.unwinder, "unwinder", "truestack", "what to check: truestack, or frame-pointer for a plain chain walk")
	flags.BoolVar(&f.strict, "strict", false, "also exit with 1 if a stack could not be judged, or an unwind table is wrong where the stack was repaired or flagged")
	flags.StringVar(&f.format, "format", "text", "text or json")
	f.remote.register(flags)
	return cmd
}

func (f *verifyFlags) validate(args []string) error {
	switch {
	case len(args) == 0 && !f.remote.given():
		return usagef("name a command to run, after --")
	case f.format != "text" && f.format != "json":
		return usagef("unknown format %q: use text or json", f.format)
	case f.unwinder != "truestack" && f.unwinder != "frame-pointer":
		return usagef("unknown unwinder %q: use truestack or frame-pointer", f.unwinder)
	case f.check.Steps < 0 || f.after < 0:
		return usagef("--steps and --after cannot be negative")
	}
	return nil
}

func (f *verifyFlags) run(ctx context.Context, args []string) error {
	if err := f.validate(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f.check.FramePointer = f.unwinder == "frame-pointer"
	const clearLine = "\r\x1b[K"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		f.check.Progress = func(steps int64) {
			fmt.Fprint(os.Stderr, clearLine, terminal.Count(steps, "instruction"), " checked\r")
		}
	}
	report, err := f.verify(ctx, args)
	if f.check.Progress != nil {
		fmt.Fprint(os.Stderr, clearLine)
	}
	if err != nil {
		return err
	}
	if f.format == "json" {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		err = report.WriteText(os.Stdout, terminal.Color(terminal.WantsColor(os.Stdout)))
	}
	if err == nil && (report.Wrong > 0 || f.strict && (report.TableFaults > 0 || report.Unjudged > 0)) {
		return exitStatus(statusFailure)
	}
	return err
}

func (f *verifyFlags) verify(ctx context.Context, args []string) (*verify.Report, error) {
	if f.remote.given() {
		f.remote.Modules.Warn = warnError
		return remote.Verify(ctx, f.remote.RemoteOptions, f.from, f.check)
	}
	return f.verifyCommand(ctx, args)
}
