// Package cli is the command line. Each command has one file: flags in, one call down, errors out.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/symbols/protocol"
	"github.com/truestack-dev/truestack/internal/version"
)

// The exit statuses.
const (
	statusFailure = 1
	statusUsage   = 2
	statusGrew    = 3 // of report --fail-above
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func commands() []*cobra.Command {
	return append([]*cobra.Command{recordCommand(), reportCommand(), dumpCommand(), verifyCommand(), symbolizeCommand()}, systemCommands()...)
}

// NewRoot returns the command that holds all the others.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "truestack",
		Short: "A stack unwinder, symbolizer and profiler: a stack is right, or it says where it stops being right",
		Example: `  truestack record -- ./app
  truestack dump 4312
  truestack report perf.data -o flame.html`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(commands()...)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for name, example := range builtInExamples {
		cmd, _, _ := root.Find(strings.Fields(name))
		cmd.Example = "  " + example
	}
	return root
}

// builtInExamples are for the commands that cobra adds.
var builtInExamples = map[string]string{
	"help":                  "truestack help record",
	"completion":            "source <(truestack completion bash)",
	"completion bash":       "source <(truestack completion bash)",
	"completion zsh":        "source <(truestack completion zsh)",
	"completion fish":       "truestack completion fish | source",
	"completion powershell": "truestack completion powershell | Out-String | Invoke-Expression",
}

// Main runs the command line, whose first argument is the program's name, and returns its status.
func Main(args []string) int {
	if tool := protocol.ToolNamed(args[0]); tool != protocol.NoTool {
		return standIn(tool, args[1:])
	}
	root, started := NewRoot(), false
	// Cobra has checked the flags and arguments by now, so later errors are not about usage.
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		started = true
		noteSettings(cmd, args[1:])
		warnOfRepeats(cmd)
	}
	root.SetArgs(args[1:])
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if _, ok := errors.AsType[usageError](err); ok || !started {
		warnf("%v (see '%s --help')", err, cmd.CommandPath())
		return statusUsage
	}
	warnf("%v", err)
	return statusFailure
}

// warnf writes one line to standard error.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "truestack:", terminal.Text(fmt.Sprintf(format, args...)))
}
