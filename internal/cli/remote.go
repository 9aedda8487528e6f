package cli

import (
	"net"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/firmware"
)

// remoteFlags choose a target behind a GDB stub.
type remoteFlags struct{ firmware.RemoteOptions }

const remoteUsage = "use the target of the GDB stub at `HOST:PORT`, such as QEMU, OpenOCD, J-Link or gdbserver"

func (f *remoteFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Address, "remote", "", remoteUsage)
	flags.StringVar(&f.ELF, "elf", "", "the program `FILE` that the remote target runs")
	flags.StringVar(&f.Sysroot, "sysroot", "", "look for a remote process's libraries below `DIR`")
}

// given reports whether any of the flags is, so that check can say what else is needed.
func (f *remoteFlags) given() bool { return f.Address != "" || f.ELF != "" || f.Sysroot != "" }

// check also refuses the flags that are for local targets only.
func (f *remoteFlags) check(flags *pflag.FlagSet, args []string, local ...string) error {
	f.Address = strings.TrimPrefix(f.Address, "tcp:") // as GDB and QEMU spell it
	_, port, err := net.SplitHostPort(f.Address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case f.Address == "":
		return usagef("--elf and --sysroot go with --remote HOST:PORT")
	case err != nil:
		return usagef("--remote needs HOST:PORT, such as localhost:1234, not %q", f.Address)
	case f.ELF == "":
		return usagef("--remote needs --elf FILE, the program that the target runs")
	case len(args) > 0:
		return usagef("--remote names the target, so %q is one too many", args[0])
	}
	for _, name := range local {
		if flags.Changed(name) {
			return usagef("--%s does not go with --remote", name)
		}
	}
	return nil
}
