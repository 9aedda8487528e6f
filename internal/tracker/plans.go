package tracker

import "github.com/truestack-dev/truestack/internal/capture/plan"

// A PlanRunner is a source that can copy what a process's runtimes ask for.
type PlanRunner interface {
	// SetPlan replaces the plan of a process. An empty one means that it has none of its own. The tag
	// comes back as the PlanTag of each sample that the plan is run for.
	SetPlan(pid int, steps plan.Plan, tag uint32)
}

// Plan returns what the runtimes of a process want copied with a sample.
func (t *Tracker) Plan(pid int) plan.Plan { return t.target(pid).space.Plan().Steps }

// passOnPlan tells the source what to copy of a process, as soon as that can be known.
func (t *Tracker) passOnPlan(pid int, p *target) {
	if t.options.Plans == nil {
		return
	}
	latest := p.space.Plan()
	if t.options.EssentialPlansOnly && !latest.Essential {
		latest.Steps = nil
	}
	if latest.Version != p.planned.Version && len(latest.Steps)+len(p.planned.Steps) > 0 {
		t.options.Plans.SetPlan(pid, latest.Steps, p.program)
	}
	p.planned = latest
}
