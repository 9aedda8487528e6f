package dump

import (
	"cmp"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/runtime/golang"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// goState is what the Go runtime knew at the instant of a dump.
type goState struct {
	runtime    *golang.Runtime
	threads    []golang.Thread // one for each of the target's
	goroutines []goroutine
	now        int64 // on the runtime's clock, or 0 if that is not known
}

type goroutine struct {
	golang.Goroutine
	regions []unwind.Region // for the source to fill in
}

// findGo looks for a Go runtime. What it reads does not change as the program runs.
func (t *target) findGo(space *process.Space) {
	if space.Go == nil {
		return
	}
	runtime, err := space.Go.Runtime(space.Memory(), space.GoBias)
	if err != nil {
		t.Notes = append(t.Notes, "goroutines are not shown: "+err.Error())
		return
	}
	t.golang = &goState{runtime: runtime}
}

// readGo reads the runtime's records, so the program must stand still.
func (t *target) readGo() {
	s := t.golang
	if s == nil {
		return
	}
	for i := range t.stopped {
		thread := s.runtime.Thread(&t.stopped[i].Snapshot.Regs, t.stopped[i].ThreadPointer)
		s.threads, t.stopped[i].Snapshot.RuntimeThread = append(s.threads, thread), thread.M
	}
	found, err := s.runtime.Goroutines()
	if err != nil {
		t.Notes = append(t.Notes, err.Error())
	}
	s.goroutines = make([]goroutine, len(found))
	for i, g := range found {
		s.goroutines[i].Goroutine = g
	}
}

func (t *target) resolveGoroutines(names namer, filter stack.Filter) []dumped.Thread {
	s := t.golang
	if s == nil {
		return nil
	}
	threadOf := map[uint64]int{}
	for i, thread := range s.threads {
		if thread.M != 0 {
			threadOf[thread.M] = i
		}
	}
	result := make([]dumped.Thread, len(s.goroutines))
	var trace stack.Trace
	for i := range s.goroutines {
		g := &s.goroutines[i]
		result[i] = dumped.Thread{ID: int(g.ID), State: g.State, Creator: t.frameAt(g.Creator, names)}
		if 0 < g.WaitingSince && g.WaitingSince < s.now {
			result[i].Wait = time.Duration(s.now - g.WaitingSince)
		}
		if thread, ok := threadOf[g.M]; ok {
			result[i].Carrier = t.stopped[thread].TID
		}
		result[i].Stack = filter.Apply(names.expand(t.traceOf(g, threadOf, &trace)))
	}
	slices.SortFunc(result, func(a, b dumped.Thread) int { return cmp.Compare(a.ID, b.ID) })
	return result
}

// traceOf takes a goroutine's trace from the thread that runs it, or else from where it was left.
func (t *target) traceOf(g *goroutine, threadOf map[uint64]int, scratch *stack.Trace) stack.Trace {
	runtime := t.golang.runtime
	thread, onThread := threadOf[g.M]
	switch {
	case !onThread && g.Running:
		return stack.Trace{End: stack.EndMemoryMissing}
	case onThread && !runtime.InScheduler(&t.traces[thread]) && (g.Running || t.traces[thread].End == stack.EndComplete):
		return t.traces[thread]
	}
	snapshot := unwind.Snapshot{Time: t.stopped[0].Snapshot.Time, Regs: runtime.Registers(&g.Goroutine), Regions: g.regions, StackTop: g.Stack.High}
	// If C has called it, those frames are on its thread's own stack.
	if thread, ok := threadOf[cmp.Or(g.M, g.LockedM)]; ok {
		snapshot.RuntimeThread = t.stopped[thread].Snapshot.RuntimeThread
		snapshot.Regions = slices.Concat(g.regions, []unwind.Region{g.Record}, t.stopped[thread].Snapshot.Regions)
	}
	t.walker.Walk(t.space, &snapshot, scratch)
	return *scratch
}

// frameAt names the call that a return address follows, or returns nil.
func (t *target) frameAt(addr uint64, names namer) *stack.Frame {
	pc := stack.ReturnAddress(addr)
	code, ok := t.space.Lookup(pc.Lookup(), t.stopped[0].Snapshot.Time)
	if addr == 0 || !ok {
		return nil
	}
	location := stack.Location{Module: code.Code.Module(), PC: pc, Bias: code.Bias, Kind: stack.KindGo}
	frame := &names.expand(stack.Trace{Locations: []stack.Location{location}}).Frames[0]
	frame.Inlined = false
	return frame
}
