package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/atomicfile"
	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/logfilter"
	"github.com/truestack-dev/truestack/internal/symbols/protocol"
)

type symbolizeFlags struct {
	elf, format, linkDir string
	index                bool
	options              symbols.Options
}

func symbolizeCommand() *cobra.Command {
	var f symbolizeFlags
	cmd := &cobra.Command{
		Use:   "symbolize [-e FILE] [ADDRESS...]",
		Short: "Name addresses, or the frames in a log, with every inlined call",
		Long: `Name addresses, or the frames in a log, with every inlined call.

Addresses are in hex, as the file has them before loading. With none, standard input is read:
either addresses, one a line, or a log. A log is copied through, with the unsymbolized frames of
the sanitizers, of glibc's backtrace and of Zephyr's fatal errors expanded.`,
		Example: `  truestack symbolize -e ./app 0x11d6
  ./app 2>&1 | truestack symbolize
  truestack symbolize --elf zephyr.elf < console.log
  truestack symbolize --install-links ~/bin`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(args, cmd.InOrStdin(), cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.elf, "elf", "e", "", "the program or library `FILE`")
	flags.StringArrayVar(&f.options.DebugDirs, "debug-dir", nil, "look for debug files in `DIR` too; may repeat")
	flags.StringVar(&f.options.Root, "sysroot", "", "look for a log's files, and for debug files, below `DIR`")
	flags.StringVar(&f.format, "format", "text", "the `FORMAT` for addresses: text or json")
	flags.BoolVar(&f.index, "index", false, "build the file's index now, so that every later lookup is fast")
	flags.StringVar(&f.linkDir, "install-links", "", "make links named llvm-symbolizer and addr2line in `DIR`")
	return cmd
}

func (f *symbolizeFlags) run(args []string, in io.Reader, out io.Writer) error {
	describe := map[string]protocol.Describer{"text": protocol.AppendText, "json": protocol.AppendJSON}[f.format]
	switch {
	case describe == nil:
		return usagef("--format must be text or json")
	case f.linkDir != "" && (f.elf != "" || len(args) > 0):
		return usagef("--install-links takes no file or address")
	case f.linkDir != "":
		return installLinks(f.linkDir, out)
	case f.elf == "" && (len(args) > 0 || f.index):
		return usagef("name the program with -e FILE; a log goes to standard input")
	}
	addresses := make([]uint64, len(args))
	for i, arg := range args {
		var ok bool
		addresses[i], ok = protocol.ParseHex([]byte(arg))
		if !ok {
			return usagef("%q is not an address in hex; a log goes to standard input", arg)
		}
	}
	for _, dir := range append([]string{f.options.Root}, f.options.DebugDirs...) {
		if _, err := os.Stat(dir); dir != "" && err != nil {
			return fmt.Errorf("cannot search %s: %w", dir, errors.Unwrap(err))
		}
	}
	atomicfile.CleanUpOnInterrupt()
	f.options.Warn = warnError
	files := &symbols.Files{Options: f.options}
	defer files.Close()
	err := f.answer(files, addresses, describe, in, out)
	if err == nil && files.Failed() {
		return exitStatus(statusFailure) // the cause has been given
	}
	return err
}

func (f *symbolizeFlags) answer(files *symbols.Files, addresses []uint64, describe protocol.Describer, in io.Reader, out io.Writer) error {
	var table *symbols.Table
	var err error
	if f.elf != "" {
		table, err = files.Open(f.elf)
		if err != nil {
			return err
		}
	}
	if f.index {
		if err := table.BuildIndex(); err != nil || len(addresses) == 0 {
			return err
		}
	}
	if len(addresses) == 0 {
		filter := logfilter.New(files, table)
		if table != nil {
			filter.Other = (&firmware.FaultNamer{Image: sync.OnceValue(f.openFirmware)}).Name
		}
		return protocol.AnswerListOrLog(in, out, protocol.Stream{Table: table, Describe: describe, Filter: filter.AppendLine, Warn: warnError})
	}
	var text []byte
	for _, addr := range addresses {
		text = describe(text, table, addr)
	}
	_, err = out.Write(text)
	return err
}

// openFirmware returns nil if the program cannot be read as an image.
func (f *symbolizeFlags) openFirmware() *firmware.Image {
	image, err := firmware.Open(f.elf, objfile.Options{Symbols: f.options, Warn: warnError})
	if err != nil {
		warnError(err)
	}
	return image
}

func warnError(err error) { warnf("%v", err) }
