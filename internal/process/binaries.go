package process

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A binary is what one of the known runtimes makes of a file.
type binary struct {
	vm.Binary
	rank int // the runtime's place in the list
}

// loadBinaries shows a file to each runtime.
func (ms *Modules) loadBinaries(file vm.File, path string) (binaries []binary) {
	for rank, runtime := range known.Runtimes {
		var loaded vm.Binary
		var refusal error
		if err := mapped.Guard(func() { loaded, refusal = runtime.Load(file) }); err != nil {
			refusal = fmt.Errorf("cannot read %s: %w", path, err)
		}
		if refusal != nil {
			ms.Warn(refusal)
		} else if loaded != nil {
			binaries = append(binaries, binary{loaded, rank})
		}
	}
	return binaries
}

// compiledOf returns nil unless a runtime has tables of its own in the file.
func compiledOf(binaries []binary) vm.Compiled {
	for _, b := range binaries {
		if compiled, ok := b.Binary.(vm.Compiled); ok {
			return compiled
		}
	}
	return nil
}

// ProbePlan returns the plan for a process whose program is not known yet.
func ProbePlan(cpu arch.CPU) plan.Plan {
	var plans []plan.Plan
	for _, runtime := range known.Runtimes {
		if prober, ok := runtime.(vm.Prober); ok {
			plans = append(plans, prober.Probe(cpu))
		}
	}
	return plan.Join(plans...)
}

// LaunchEnvironment returns the variables with which a command gives the best stacks. A script may start
// any runtime, so each has its say. Options.Launched then lets the one that turns up tell the user.
func LaunchEnvironment(variables []string) []string {
	for _, runtime := range known.Runtimes {
		if launcher, ok := runtime.(vm.Launcher); ok {
			variables = launcher.Environment(variables)
		}
	}
	return variables
}
