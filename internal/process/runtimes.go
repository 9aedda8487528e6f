package process

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// runtimes are those that one process runs.
type runtimes struct {
	target    *vm.Target
	instances []instance // by rank
	hosts     []hostCode // are asked first
	codes     []vm.Code  // in the order in which they are asked
	followers []vm.Follower
	plan      Plan
	// unplanned says that plan may lack the part of an instance.
	unplanned bool

	fileIndex map[string]int // into target.Files, by path
}

type instance struct {
	vm.Instance
	binary objfile.Binary
	mapped vm.Mapped
}

// A Plan is what the runtimes of a process want copied at each sample.
type Plan struct {
	Steps plan.Plan // empty if none wants anything
	// Version changes whenever the steps do.
	Version int
	// Essential says that a runtime's own frames cannot be read without it.
	Essential bool
}

// partsOf yields the instances that have a part.
func partsOf[Part any](r *runtimes) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for _, i := range r.instances {
			if part, ok := i.Instance.(Part); ok && !yield(part) {
				return
			}
		}
	}
}

// attach starts reading the runtimes that a new mapping holds.
func (r *runtimes) attach(binaries []objfile.Binary, m vm.Mapped) {
	switch path := capture.TrimDeleted(m.Path); {
	case isShared(path):
		r.target.SharedCode = vm.Span{Start: m.Start, End: m.End}
	case !isAnonymous(path):
		r.noteFile(m)
	}
	for _, b := range binaries {
		at, isAttached := slices.BinarySearchFunc(r.instances, b.Rank, func(i instance, rank int) int { return cmp.Compare(i.binary.Rank, rank) })
		if isAttached {
			continue
		}
		var attached vm.Instance
		err := mapped.Guard(func() { attached = b.Attach(r.target, m) })
		if err != nil {
			r.target.Warn(fmt.Errorf("cannot read %s: %w", m.Path, err))
		}
		if attached != nil {
			r.instances = slices.Insert(r.instances, at, instance{attached, b, m})
			r.hosts = hostsOf(partsOf[vm.Frames](r))
			r.codes = slices.Collect(partsOf[vm.Code](r))
			r.followers = slices.Collect(partsOf[vm.Follower](r))
			r.unplanned = true
		}
	}
}

// inherit attaches to the interpreters of a process's parent.
func (r *runtimes) inherit(parent *runtimes) {
	r.target.SharedCode = parent.target.SharedCode
	for _, i := range parent.instances {
		if _, runsOn := i.Instance.(vm.Frames); runsOn {
			r.target.CPU = parent.target.CPU
			r.target.Files = slices.Clone(parent.target.Files) // its extensions stay loaded
			r.fileIndex = maps.Clone(parent.fileIndex)
			r.attach([]objfile.Binary{i.binary}, i.mapped)
		}
	}
}

func (r *runtimes) noteFile(m vm.Mapped) {
	const maxFiles = 4096
	files := &r.target.Files
	if i, known := r.fileIndex[m.Path]; known {
		(*files)[i] = m
		return
	}
	if r.fileIndex == nil || len(*files) == maxFiles {
		*files = slices.Delete(*files, 0, len(*files)/2)
		r.fileIndex = map[string]int{}
		for i := range *files {
			r.fileIndex[(*files)[i].Path] = i
		}
	}
	r.fileIndex[m.Path] = len(*files)
	*files = append(*files, m)
}

// lookup asks the runtimes about an address in a mapping.
func (r *runtimes) lookup(addr, time uint64, mapping vm.Mapping) codemap.Range[*unwind.Code] {
	// What is left once the spans that would be answered differently are cut off.
	rest := vm.Span{Start: mapping.Start, End: mapping.End}
	within := func(found codemap.Range[*unwind.Code]) codemap.Range[*unwind.Code] {
		found.Start = max(found.Start, rest.Start)
		found.End = min(found.End, rest.End)
		return found
	}
	for i := range r.hosts {
		host := &r.hosts[i]
		if !host.span.Contains(addr) {
			rest = beside(rest, host.span, addr)
			continue
		}
		if answer, ok := host.lookup(&mapping); ok {
			return within(answer)
		}
		rest = vm.Span{Start: addr, End: addr + 1}
	}
	for _, code := range r.codes {
		claimed := code.Claims()
		if !mapping.Generated && !claimed.Contains(addr) {
			rest = beside(rest, claimed, addr)
			continue
		}
		if answer, ok := code.Lookup(addr, time, mapping); ok {
			return within(answer)
		}
		rest = vm.Span{Start: addr, End: addr + 1} // it may know the very next address
	}
	return within(mapping.Range)
}

// beside returns the part of a span that is on the same side of another as addr.
func beside(span, other vm.Span, addr uint64) vm.Span {
	if other.End <= addr {
		span.Start = max(span.Start, other.End)
	} else {
		span.End = min(span.End, other.Start)
	}
	return span
}

func (r *runtimes) close() {
	for closer := range partsOf[io.Closer](r) {
		_ = closer.Close() // they only read
	}
	r.target.Files = nil
	r.target.SharedCode = vm.Span{}
	*r = runtimes{target: r.target, plan: Plan{Version: r.plan.Version + 1}}
}

// Plan returns what to copy at each sample of the process from now on.
func (s *Space) Plan() Plan {
	r := &s.runtimes
	if !r.unplanned {
		return r.plan
	}
	r.unplanned = false
	var plans []plan.Plan
	essential := false
	for planner := range partsOf[vm.Planner](r) {
		if _, hosts := planner.(vm.Frames); hosts {
			essential = true
		}
		var part plan.Plan
		final := true // a file that is cut short will never tell
		_ = mapped.Guard(func() { part, final = planner.Plan() })
		plans = append(plans, part)
		r.unplanned = r.unplanned || !final
	}
	if steps := plan.Join(plans...); !slices.Equal(steps, r.plan.Steps) {
		r.plan = Plan{Steps: steps, Version: r.plan.Version + 1, Essential: essential}
	}
	return r.plan
}

// Tasks returns the runtimes that have stacks with no thread.
func (s *Space) Tasks() []vm.Tasks { return slices.Collect(partsOf[vm.Tasks](&s.runtimes)) }

// TaskWalkers returns those that walk such stacks themselves.
func (s *Space) TaskWalkers() []vm.TaskWalker {
	return slices.Collect(partsOf[vm.TaskWalker](&s.runtimes))
}

// Locks returns the runtimes that have locks of their own.
func (s *Space) Locks() []vm.Locks { return slices.Collect(partsOf[vm.Locks](&s.runtimes)) }

// Pollers returns the runtimes whose tasks can be read while the process runs.
func (s *Space) Pollers() []vm.Poller { return slices.Collect(partsOf[vm.Poller](&s.runtimes)) }

// Labels returns those that the program had given to the thread of a snapshot.
func (s *Space) Labels(snapshot *unwind.Snapshot) labels.Set {
	for labeler := range partsOf[vm.Labeler](&s.runtimes) {
		if set := labeler.Labels(snapshot); !set.IsEmpty() {
			return set
		}
	}
	return labels.Set{}
}

// ReadsLate reports whether a walk reads the process itself, beside the snapshot.
func (s *Space) ReadsLate() bool { return len(s.runtimes.hosts)+len(s.runtimes.codes) > 0 }

// Observe implements unwind.Observer.
func (s *Space) Observe(snapshot *unwind.Snapshot) {
	target := s.runtimes.target
	target.Sampled = snapshot
	if snapshot == nil || len(s.runtimes.instances) == 0 {
		return
	}
	target.Walks++
	target.Walked.Thread = snapshot.Thread
	target.Walked.SP, _ = snapshot.Regs.Get(target.CPU.Layout().SP)
}

// ThreadName returns the name that its language has for the thread of the latest walk.
func (s *Space) ThreadName() (name string, ok bool) {
	for namer := range partsOf[vm.ThreadNamer](&s.runtimes) {
		if name, ok := namer.ThreadName(); ok {
			return name, true
		}
	}
	return "", false
}

// SetStandsStill says that each thread will be walked before it runs again.
func (s *Space) SetStandsStill() { s.runtimes.target.StandsStill = true }
