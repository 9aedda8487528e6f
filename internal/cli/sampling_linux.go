package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/record"
)

// samplingFlags choose the processes to sample, and how. The memory starts as its default.
type samplingFlags struct {
	target             record.Target
	capture            string
	stackLimit, memory byteSize
}

func (f *samplingFlags) register(flags *pflag.FlagSet, captureUsage string) {
	f.stackLimit = record.DefaultStackLimit
	flags.IntSliceVarP(&f.target.PIDs, "pid", "p", nil, "sample the running process `PID`; may repeat")
	flags.StringVar(&f.target.Cgroup, "cgroup", "", "sample the processes in the cgroup at `PATH`, and in those below it")
	flags.BoolVarP(&f.target.Machine, "all", "a", false, "sample every process")
	flags.StringVar(&f.capture, "capture", string(record.CaptureAuto), captureUsage)
	flags.Var(&f.stackLimit, "stack-limit", "copy at most `SIZE` of one stack, such as 256K or 8M")
	flags.Var(&f.memory, "memory", "free the least recently used unwind tables and symbols when the heap, or decompressed debug data, is over `SIZE`")
}

// check wants one target. Choices lists those that the command takes.
func (f *samplingFlags) check(flags *pflag.FlagSet, choices string) error {
	const minStackLimit = 1 << 10
	given := 0
	for _, set := range []bool{flags.Changed("pid"), f.target.Cgroup != "", f.target.Machine, len(f.target.Command) > 0} {
		if set {
			given++
		}
	}
	switch {
	case given != 1:
		return usagef("give one of %s", choices)
	case slices.ContainsFunc(f.target.PIDs, func(pid int) bool { return pid <= 0 }):
		return usagef("-p needs a process ID above 0")
	case !slices.Contains([]record.Capture{record.CaptureAuto, record.CaptureBPF, record.CapturePerf, record.CapturePtrace}, record.Capture(f.capture)):
		return usagef("unknown capture %q: use auto, bpf, perf or ptrace", f.capture)
	case f.stackLimit < minStackLimit || f.stackLimit > record.MaxStackLimit:
		return usagef("--stack-limit must be from 1K to %dM", record.MaxStackLimit>>20)
	}
	return nil
}

func (f *samplingFlags) recordOptions(event record.Event, modules objfile.Options) record.Options {
	modules.MemoryBudget = uint64(f.memory)
	return record.Options{Target: f.target, Event: event, Capture: record.Capture(f.capture), StackLimit: int(f.stackLimit), Modules: modules}
}
