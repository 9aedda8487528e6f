package process

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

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
