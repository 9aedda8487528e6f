//go:build linux

package bpf

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The kernel allocates and clears both maps in full at the start.
const (
	maxPlans   = 512 // that differ
	maxPlanned = 4096
)

var errTooManyPlans = fmt.Errorf("some processes' runtimes have cut stacks or unnamed frames: eBPF copies the memory of %d at once, "+
	"and of %d that differ in their layout; record fewer at a time", maxPlanned, maxPlans)

// A planTable keeps the program's two maps of plans.
type planTable struct {
	plans, assignments *ebpf.Map
	warn               func(error)

	stored    []*storedPlan
	byProcess map[int]*storedPlan
	// free lists indexes with the longest unused first, since a sample may still be running the last.
	free []uint32
}

type storedPlan struct {
	steps plan.Plan
	index uint32
	users int
}

// configurePlans takes the plan for processes that have none.
func configurePlans(spec *ebpf.CollectionSpec, steps plan.Plan) {
	spec.Maps["plans"].MaxEntries = 1 + maxPlans
	spec.Maps["plans"].Contents = []ebpf.MapKV{{Key: uint32(0), Value: encodePlan(steps)}}
	spec.Maps["assignments"].MaxEntries = maxPlanned
}

func newPlanTable(objects *ebpf.Collection, warn func(error)) planTable {
	t := planTable{plans: objects.Maps["plans"], assignments: objects.Maps["assignments"], warn: warn, byProcess: map[int]*storedPlan{}}
	for index := range uint32(maxPlans) {
		t.free = append(t.free, 1+index)
	}
	return t
}

// SetPlan implements tracker.PlanRunner. A child that has no plan runs its parent's until it execs.
func (s *Sampler) SetPlan(pid int, steps plan.Plan, tag uint32) {
	t := &s.plans
	if len(steps) == 0 {
		t.withdraw(pid)
		return
	}
	if err := t.assign(pid, steps, tag); err != nil {
		t.withdraw(pid)
		t.warn(err)
	}
}

// MaxPlanTime is how long a plan may run for one sample, beyond its first few steps.
const MaxPlanTime = 5 * time.Millisecond

// SlowPlans counts the samples that plans have cost by taking long.
type SlowPlans struct {
	Stopped    uint64 // at MaxPlanTime
	PassedOver uint64 // after a plan that took over Options.LongPlan; they count as lost too
}

// SlowPlans returns the counts so far.
func (s *Sampler) SlowPlans() SlowPlans {
	return SlowPlans{Stopped: s.counter("late_plans"), PassedOver: s.counter("rested_samples")}
}

func (t *planTable) assign(pid int, steps plan.Plan, tag uint32) error {
	earlier := t.byProcess[pid]
	if earlier == nil && len(t.byProcess) == maxPlanned {
		return errTooManyPlans
	}
	stored, err := t.hold(steps)
	if err != nil {
		return err
	}
	if err := t.assignments.Put(uint32(pid), programAssignment{Index: stored.index, Tag: tag}); err != nil {
		t.release(stored)
		return fmt.Errorf("cannot tell the eBPF program what to copy of a runtime: %w", err)
	}
	t.byProcess[pid] = stored
	if earlier != nil {
		t.release(earlier)
	}
	return nil
}

func (t *planTable) withdraw(pid int) {
	if stored := t.byProcess[pid]; stored != nil {
		_ = t.assignments.Delete(uint32(pid)) // it is there
		delete(t.byProcess, pid)
		t.release(stored)
	}
}

func (t *planTable) hold(steps plan.Plan) (*storedPlan, error) {
	if i := slices.IndexFunc(t.stored, func(s *storedPlan) bool { return slices.Equal(s.steps, steps) }); i >= 0 {
		t.stored[i].users++
		return t.stored[i], nil
	}
	if len(t.free) == 0 {
		return nil, errTooManyPlans
	}
	stored := &storedPlan{steps: steps, index: t.free[0], users: 1}
	if err := t.plans.Put(stored.index, encodePlan(steps)); err != nil {
		return nil, fmt.Errorf("cannot tell the eBPF program what to copy of a runtime: %w", err)
	}
	t.free = t.free[1:]
	t.stored = append(t.stored, stored)
	return stored, nil
}

func (t *planTable) release(stored *storedPlan) {
	stored.users--
	if stored.users == 0 {
		t.stored = slices.DeleteFunc(t.stored, func(s *storedPlan) bool { return s == stored })
		t.free = append(t.free, stored.index)
	}
}

var encodedOps = [...]programOp{
	plan.OpAdd: programOpOP_ADD, plan.OpSubtract: programOpOP_SUBTRACT, plan.OpMask: programOpOP_MASK,
	plan.OpRegister: programOpOP_REGISTER, plan.OpPC: programOpOP_REGISTER, plan.OpThreadPointer: programOpOP_THREAD_POINTER,
	plan.OpLoad: programOpOP_LOAD, plan.OpCopy: programOpOP_COPY, plan.OpStack: programOpOP_STACK, plan.OpAnchor: programOpOP_ANCHOR,
	plan.OpJumpIfEqual: programOpOP_JUMP_IF_EQUAL, plan.OpJumpIfBelow: programOpOP_JUMP_IF_BELOW,
	plan.OpScale: programOpOP_SCALE, plan.OpCopyUpTo: programOpOP_COPY_UP_TO,
	plan.OpShiftRight: programOpOP_SHIFT_RIGHT, plan.OpAnd: programOpOP_AND, plan.OpXor: programOpOP_XOR,
}

func encodePlan(steps plan.Plan) *programPlan {
	places := registerPlaces()
	encoded := &programPlan{Length: uint64(min(len(steps), plan.MaxSteps))}
	for i, step := range steps[:encoded.Length] {
		to := &encoded.Steps[i]
		to.Op = uint8(encodedOps[step.Op])
		to.A, to.B, to.C = uint8(step.A), uint8(step.B), uint8(step.C)
		to.N = step.N
		to.Value = step.Value
		switch step.Op {
		case plan.OpPC:
			to.N = uint32(places.PC.Addr())
		case plan.OpRegister:
			const nowhere = 1<<32 - 1
			to.N = nowhere
			if place, ok := places.Get(unwind.Reg(step.N)); ok {
				to.N = uint32(place)
			}
		}
	}
	return encoded
}

// registerPlaces returns registers that each hold their own index among the words of struct user_regs.
func registerPlaces() (places unwind.Registers) {
	var head programSample
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&head.Regs)), unsafe.Sizeof(head.Regs)/8)
	for i := range words {
		words[i] = uint64(i)
	}
	readRegisters(&head, &places)
	return places
}
