// Package profile interns traces and sums samples. Its Profile is all that an output sees.
package profile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// A Profile is samples summed by thread and stack, unfiltered.
type Profile struct {
	Title  string // what was recorded, such as the command line
	Event  string // what a sample's Value measures, such as "cpu"
	Unit   string // of Value and Period, such as "nanoseconds"
	Period int64
	// Every is how many events made one sample. It is 0 if only a timer chose them, or if that is not known.
	Every     int64
	Start     time.Time
	StartTime uint64 // Start on the clock of the timeline
	Duration  time.Duration
	Lost      uint64 // samples that were taken but never arrived
	// Warnings say what the samples miss or may have wrong, a sentence each. They are saved with the profile.
	Warnings []string
	// Unchecked says that the stacks are another tool's, which are complete unless it said otherwise.
	Unchecked    bool
	Original     Original // nil unless the profile came from another tool's pprof file
	HasDropped   bool     // some samples, for any reason
	Selected     bool     // the user has chosen some samples, so the lost ones may be others
	Inexact      int64    // samples that KeepExact has dropped
	InexactValue int64    // the sum of their values
	Key          Key      // what By has left of the stacks
	Base         *Profile // an earlier profile to compare this one with, or nil

	File    string   // from which it was read as a base
	Choices []string // the flags that have chosen its samples and frames, as they were given
	// FindSource is nil unless the user wants the page to hold the text of source files.
	FindSource SourceFinder

	Labels map[string]string // of every sample, such as its host

	Locations []Location
	Nodes     []Node
	Threads   []Thread
	Samples   []Sample
	// Timeline holds every sample in the order of its arrival, or nothing if times were not kept.
	Timeline []Tick
	Grain    time.Duration // by how much a tick may be earlier than its samples
	// Skipped is how long after the recording's first sample the timeline begins, since some were dropped.
	Skipped time.Duration
	biases  map[placed][]biasSince
	// loadedWith has, for a location that no trace had, some of the same module that one did.
	loadedWith map[int32][]int32
}

// A SourceFinder takes a frame that has a file.
type SourceFinder func(*stack.Frame) Source

// A Source is the text of a frame's file.
type Source struct {
	Path  string   // where it was found
	Lines []string // none if it was not
	// Doubt says why it was not found, or may not be the text that ran. It is empty if nothing speaks against it.
	Doubt string
}

// An Original is a file that holds more than the Profile that was read from it. The addresses of that
// profile are offsets in their files.
type Original interface {
	// Write encodes the file again, uncompressed, with only the threads that p has kept and the names that it has gained.
	Write(out *bufio.Writer, p *Profile) error
}

// A Location is a distinct physical frame. Its PC is the module's own address and its Bias is 0,
// so that processes share it.
type Location struct {
	stack.Location
	Symbols []stack.Symbol // innermost first; empty until the profile is symbolized
}

// A NodeID is an index into Profile.Nodes, or NoNode.
type NodeID int32

// MaxFrames is how many logical frames a stack in a file may have. It leaves room for the calls that
// are inlined in the deepest walk.
const MaxFrames = 1 << 22

// ErrTooDeep refuses a stack of more than MaxFrames.
var ErrTooDeep = errors.New("it has over 4,194,304 frames")

// NoNode is the caller of an outermost frame, and the leaf of an empty stack.
const NoNode NodeID = -1

// A Node is a location under a caller. Stacks share their callers' nodes, so a deep stack that
// differs from another only in its leaf costs one node. A caller comes before its callees.
type Node struct {
	Caller   NodeID
	Location int32 // index into Profile.Locations
}

// A StackID identifies a distinct trace.
type StackID struct {
	Leaf NodeID
	End  stack.End
}

// A Thread is who a sample was taken from. A thread that changes its name becomes another Thread.
type Thread struct {
	PID, TID int
	Name     string
	Process  string // the name of the process's main thread
	Origin
	Launch
}

// A Launch says how a process was started. Unknown fields are zero.
type Launch struct {
	Parent  int
	Command string // its arguments, as a shell would take them
}

// ProcessLabel names the thread's process for a person.
func (t *Thread) ProcessLabel() string {
	if t.PID == 0 {
		return cmp.Or(t.Process, "all processes")
	}
	return fmt.Sprintf("%s (%d)", cmp.Or(t.Process, "process"), t.PID)
}

// Label names the thread for a person.
func (t *Thread) Label() string {
	if t.TID == 0 {
		return cmp.Or(t.Name, "all threads")
	}
	return fmt.Sprintf("%s (%d)", cmp.Or(t.Name, "thread"), t.TID)
}

// An Origin says what a process is part of. Unknown fields are empty.
type Origin struct{ Service, Container string }

// A Sample is the sum of all samples with one thread, stack and set of labels.
type Sample struct {
	Thread int32 // index into Profile.Threads
	Stack  StackID
	Labels labels.Set
	Count  int64
	Value  int64
	// Allocated is 0 unless the event is [Heap]. It includes what has been freed.
	Allocated int64
}

// Stack returns the logical frames of a stack, after the filter. It reuses the memory of scratch.
func (p *Profile) Stack(id StackID, filter stack.Filter, scratch []stack.Frame) stack.Stack {
	frames := scratch[:0]
	for node := id.Leaf; node != NoNode; node = p.Nodes[node].Caller {
		location := &p.Locations[p.Nodes[node].Location]
		frames = location.AppendFrames(frames, location.Symbols)
	}
	return filter.Apply(stack.Stack{Frames: frames, End: id.End})
}

// HasTasks reports whether any stack says who awaits it, if only that nobody does.
func (p *Profile) HasTasks() bool {
	return slices.ContainsFunc(p.Locations, func(l Location) bool { return marks.TellsOfAwaiters(&l.Location) })
}

// AllLabels adds those of the whole profile to a sample's own.
func (p *Profile) AllLabels(own labels.Set) labels.Set {
	var pairs []labels.Pair
	for key, value := range own.All() {
		pairs = append(pairs, labels.Pair{Key: key, Value: value})
	}
	for key, value := range p.Labels {
		pairs = append(pairs, labels.Pair{Key: key, Value: value})
	}
	return labels.Of(pairs)
}

// maxWarnings is more than a recording has reason for, but a file can hold any number.
const maxWarnings = 100

// Warn adds a warning that the profile does not have yet.
func (p *Profile) Warn(warning string) {
	if len(p.Warnings) < maxWarnings && !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// Total returns the number of samples and the sum of their values.
func (p *Profile) Total() (count, value int64) {
	for i := range p.Samples {
		count += p.Samples[i].Count
		value += p.Samples[i].Value
	}
	return count, value
}

// KeepSamples drops those that the user has not chosen, and their ticks.
func (p *Profile) KeepSamples(keep func(*Sample) bool) {
	p.keepSamples(keep)
	p.Selected = true
	if p.Inexact > 0 {
		p.Warn("stacks that were not exact were dropped before these samples were chosen, so no total counts them")
	}
	p.Inexact = 0
	p.InexactValue = 0
}

func (p *Profile) keepSamples(keep func(*Sample) bool) {
	const dropped = -1
	kept := p.Samples[:0]
	moved := make([]int32, len(p.Samples))
	for i, sample := range p.Samples {
		moved[i] = dropped
		if keep(&sample) {
			moved[i] = int32(len(kept))
			kept = append(kept, sample)
		}
	}
	p.Samples = kept
	p.HasDropped = true
	p.keepTicks(func(tick *Tick) bool {
		tick.Sample = moved[tick.Sample]
		return tick.Sample != dropped
	})
}

// WithoutNegative leaves out the samples with a negative sum, which has no share of a whole. So does its base.
func (p *Profile) WithoutNegative() *Profile {
	if p == nil {
		return nil
	}
	shown := *p
	if slices.ContainsFunc(p.Samples, func(s Sample) bool { return s.isNegative() }) {
		shown.Samples = slices.Clone(p.Samples)
		shown.Timeline = slices.Clone(p.Timeline)
		shown.keepSamples(func(s *Sample) bool { return !s.isNegative() })
	}
	shown.Base = p.Base.WithoutNegative()
	return &shown
}

func (s *Sample) isNegative() bool { return s.Value < 0 || s.Count < 0 }

// KeepExact drops the samples whose stacks, after the filter, reach no root or hold a guess. The
// filter's depth limit is the user's choice and no fault of a stack.
func (p *Profile) KeepExact(filter stack.Filter) {
	filter.MaxDepth = 0
	var s stack.Stack
	p.keepSamples(func(sample *Sample) bool {
		s = p.Stack(sample.Stack, filter, s.Frames)
		if !s.Exact() {
			p.Inexact += sample.Count
			p.InexactValue += sample.Value
		}
		return s.Exact()
	})
}
