package tracker

import (
	"os"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// tags holds the tag of each process that has a plan.
type tags map[int]uint32

func (t tags) SetPlan(pid int, steps plan.Plan, tag uint32) {
	if len(steps) == 0 {
		delete(t, pid)
	} else {
		t[pid] = tag
	}
}

// execOurselves gives a runtime with a plan, which a walk can do without.
func (s *scene) execOurselves(at uint64) {
	mappings, _, err := procfs.Maps(os.Getpid())
	if err != nil {
		s.t.Fatal(err)
	}
	s.Exec(at, mainOf(os.Getpid()))
	s.Map(at, mainOf(os.Getpid()), mappings[slices.IndexFunc(mappings, func(m capture.Mapping) bool { return m.Executable })])
}

func TestPlanLastsAsLongAsItsProgram(t *testing.T) {
	planned, pid := tags{}, os.Getpid()
	s := newScene(t, Options{Plans: planned})
	keepsAnchors := func(at uint64, tag uint32) bool {
		sample := sampleOf(at, mainOf(pid))
		sample.PlanTag, sample.Snapshot.Anchors = tag, []unwind.Anchor{{Value: 1}}
		s.Sample(sample)
		return len(sample.Snapshot.Anchors) > 0
	}
	s.execOurselves(10)
	first := planned[pid]
	if first == capture.Untagged || !keepsAnchors(11, first) {
		t.Fatalf("the plan has tag %d, or its anchors are dropped", first)
	}
	s.execOurselves(20)
	if keepsAnchors(21, first) || !keepsAnchors(22, planned[pid]) || !keepsAnchors(23, capture.Untagged) {
		t.Errorf("tag %d has followed %d, and the wrong anchors are dropped", planned[pid], first)
	}
	for name, end := range map[string]func(){
		"an exec":     func() { s.exec(40, pid, "native") },
		"a drop":      func() { s.Drop(pid, 40) },
		"a reused ID": func() { s.Fork(40, mainOf(1), mainOf(pid)) },
		"a gap":       func() { s.GapStart(40); s.GapEnd(40) },
	} {
		s.execOurselves(40)
		had := len(planned)
		end()
		if had != 1 || len(planned) != 0 {
			t.Errorf("there were %d plans before %s, and %d after", had, name, len(planned))
		}
	}
}

func TestDearSourceGetsNoPlanThatAWalkCanDoWithout(t *testing.T) {
	planned := tags{}
	newScene(t, Options{Plans: planned, EssentialPlansOnly: true}).execOurselves(10)
	if len(planned) > 0 {
		t.Errorf("got %v", planned)
	}
}
