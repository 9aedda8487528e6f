package cli

import (
	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/record"
)

// targetFlags choose the processes to sample.
type targetFlags struct{ record.Target }

func (f *targetFlags) register(flags *pflag.FlagSet) {
	flags.IntVarP(&f.PID, "pid", "p", 0, "sample the running process `PID`")
	flags.StringVar(&f.Cgroup, "cgroup", "", "sample the processes in the cgroup at `PATH`, and in those below it")
	flags.BoolVarP(&f.Machine, "all", "a", false, "sample every process")
}

// check wants one target. Choices lists those that the command takes.
func (f *targetFlags) check(flags *pflag.FlagSet, choices string) error {
	given := 0
	for _, set := range []bool{flags.Changed("pid"), f.Cgroup != "", f.Machine, len(f.Command) > 0} {
		if set {
			given++
		}
	}
	switch {
	case given != 1:
		return usagef("give one of %s", choices)
	case flags.Changed("pid") && f.PID <= 0:
		return usagef("-p needs a process ID above 0")
	}
	return nil
}
