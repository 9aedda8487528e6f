package truestack

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/report"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// A Profile is the samples of a recording, with their names. The zero Profile has none.
// It is not safe for concurrent use.
type Profile struct{ whole profile.Profile }

// Info describes a profile. Unknown fields are empty.
type Info struct {
	Event, Unit string // of a sample's Value, such as "cpu" and "nanoseconds"
	Start       time.Time
	Duration    time.Duration
	Lost        uint64   // samples that were taken but never arrived
	Warnings    []string // what the samples miss or may have wrong
	// Unchecked says that the stacks are another tool's, so "complete" only means that it did not mark them as cut.
	Unchecked bool
}

// A Sample is one or more samples of a thread with the same stack. Unknown fields are empty.
type Sample struct {
	PID, TID        int
	Process, Thread string // their names
	Time            time.Time
	Count, Value    int64
	Labels          map[string]string
	Stack           stack.Stack // its pcs are their modules' own
}

// ReadOptions say what to take from a file, and where names can be found that it lacks.
type ReadOptions struct {
	Event     string   // of several in the file; the default is its own choice
	ELFs      []string // binaries that it may refer to
	Sysroot   string   // a copy of the recorded machine's files
	DebugDirs []string
	// Warn hears of each problem that costs names or frames. It may be nil.
	Warn func(error)
}

// ReadProfile reads pprof, perf.data, folded stacks, .jsonl or a Zephyr log, going by the content.
// The other formats that [Profile.Write] knows are views, and give [ErrFormat].
func ReadProfile(path string, options ReadOptions) (*Profile, error) {
	if path == report.Stdin { // standard input is the host program's
		path = "./" + path
	}
	p, err := report.Read([]string{path}, report.Options{
		Event: options.Event, ELFs: options.ELFs, Sysroot: options.Sysroot, Timing: profile.BoundedTimes,
		Modules: moduleOptions(options.DebugDirs, options.Warn),
	})
	if err != nil {
		return nil, err
	}
	return &Profile{*p}, nil
}

func moduleOptions(debugDirs []string, warn func(error)) objfile.Options {
	if warn == nil {
		warn = func(error) {}
	}
	return objfile.Options{Symbols: symbols.Options{DebugDirs: debugDirs, Quiet: true}, Warn: warn}
}

// Merge returns the sum of profiles that measure the same thing. It has times if all of them have.
func Merge(profiles ...*Profile) (*Profile, error) {
	sum := profile.NewSum(profile.BoundedTimes)
	for i, p := range profiles {
		if p == nil {
			return nil, fmt.Errorf("cannot add profile %d: it is nil", i+1)
		}
		if err := sum.Add(&p.whole); err != nil {
			return nil, fmt.Errorf("cannot add profile %d: %w", i+1, err)
		}
	}
	return &Profile{*sum.Profile()}, nil
}

// Info describes the profile.
func (p *Profile) Info() Info {
	w := &p.whole
	return Info{Event: w.Event, Unit: w.Unit, Start: w.Start, Duration: w.Duration, Lost: w.Lost, Warnings: slices.Clone(w.Warnings), Unchecked: w.Unchecked}
}

// Samples yields them in order of time, if the profile has times. They are the caller's to keep.
func (p *Profile) Samples(filter stack.Filter) iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		w := p.whole.WithoutFreed()
		publish := func(s *profile.Sample) Sample {
			thread := &w.Threads[s.Thread]
			return Sample{
				PID: thread.PID, TID: thread.TID, Process: thread.Process, Thread: thread.Name, Count: s.Count, Value: s.Value,
				Labels: maps.Collect(w.AllLabels(s.Labels).All()), Stack: w.Stack(s.Stack, filter, nil),
			}
		}
		if !w.HasTimes() {
			for i := range w.Samples {
				if !yield(publish(&w.Samples[i])) {
					return
				}
			}
			return
		}
		for _, tick := range w.Ticks() {
			sample := publish(&w.Samples[tick.Sample])
			sample.Count = int64(tick.Count)
			sample.Value = tick.Value
			if !w.Start.IsZero() {
				sample.Time = w.WallTime(tick.Time)
			}
			if !yield(sample) {
				return
			}
		}
	}
}

// Write writes a file, whole or not at all, in the format that its name ends in: .pb.gz, .html, .svg, .folded,
// .txt, .jsonl, .speedscope.json or .cpuprofile. The first holds all frames, whatever the filter.
func (p *Profile) Write(path string, filter stack.Filter) error {
	targets, err := output.Plan([]string{path}, "")
	if err != nil {
		return err
	}
	return targets[0].Write(&p.whole, profile.KeyStack, filter)
}
