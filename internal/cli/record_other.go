//go:build !linux

package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type localFlags struct{}

func (localFlags) register(*pflag.FlagSet) {}

func (*recordFlags) runLocal(*cobra.Command, []string) error {
	return usagef("programs on this machine can be recorded only on Linux; give --remote HOST:PORT --elf FILE")
}

func systemCommands() []*cobra.Command { return nil }
