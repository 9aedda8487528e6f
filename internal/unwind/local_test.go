package unwind_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

func TestLocalBelongsToOneWalk(t *testing.T) {
	var shared, other unwind.Local[int]
	var space codemap.Map[*unwind.Code]
	snapshot := &unwind.Snapshot{Regs: unwind.Registers{PC: stack.ExactPC(inRoot)}}
	outer, inner := unwind.NewWalker(amd64.CPU{}.Layout()), unwind.NewWalker(amd64.CPU{}.Layout())
	walks := 0
	rule := &unwind.Rule{End: stack.EndComplete, Identify: func(frame *unwind.Cursor, _ *stack.Location) {
		walks++
		own := walks
		if *shared.In(frame) != 0 || *other.In(frame) != 0 {
			t.Errorf("walk %d starts with the state of another", own)
		}
		*shared.In(frame) = own
		*other.In(frame) = -own
		if own%2 == 1 { // another walker comes to the same code meanwhile
			inner.Walk(&space, snapshot, &stack.Trace{})
		}
		if *shared.In(frame) != own || *other.In(frame) != -own {
			t.Errorf("walk %d finds %d and %d", own, *shared.In(frame), *other.In(frame))
		}
	}}
	space.Add(codemap.Range[*unwind.Code]{Start: inRoot, End: inRoot + 1, Code: unwind.NewCode(&stack.Module{}, ruleMap{inRoot: rule})}, 0)
	for range 2 {
		outer.Walk(&space, snapshot, &stack.Trace{})
	}
	if walks != 4 {
		t.Errorf("there were %d walks", walks)
	}
}
