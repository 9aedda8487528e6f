package profile

import (
	"errors"
	"fmt"
	"math"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/stack"
)

// A Sum adds profiles up, one at a time, so that its memory grows only with what is distinct in them.
// They must have their names. Its clock counts from 1970, and it has times only if each of them says
// at what time of day its samples were taken.
type Sum struct {
	profile   *Profile
	builder   *Builder
	modules   map[stack.Module]*stack.Module
	locations NamedLocations
	parts     int
	title     string // the first's
	magnitude int64  // no sum of counts or values is larger
}

// NewSum returns a sum of no profiles.
func NewSum(timing Timing) *Sum {
	p := &Profile{}
	s := &Sum{profile: p, builder: NewBuilder(p), modules: map[stack.Module]*stack.Module{}}
	s.builder.Timing = timing
	return s
}

// Profile returns the sum so far.
func (s *Sum) Profile() *Profile { return s.profile }

// Add leaves p as it is, and the sum too if it fails.
func (s *Sum) Add(p *Profile) error {
	magnitude := s.magnitude
	for _, sample := range p.Samples {
		more := max(sample.Count, -sample.Count, sample.Value, -sample.Value, sample.Allocated)
		if more > math.MaxInt64-magnitude {
			return errors.New("the values are too large to sum")
		}
		magnitude += more
	}
	if err := s.addMeasure(p); err != nil {
		return err
	}
	s.magnitude = magnitude
	s.addFacts(p)
	s.addTicks(p, s.addSamples(p))
	return nil
}

// addMeasure lets a profile with no samples measure anything: it may not say what.
func (s *Sum) addMeasure(p *Profile) error {
	sum := s.profile
	switch {
	case len(sum.Samples) == 0:
		sum.Event = p.Event
		sum.Unit = p.Unit
		sum.Period = p.Period
		sum.Every = p.Every
		return nil
	case len(p.Samples) == 0:
		return nil
	case !p.MeasuresLike(sum):
		return fmt.Errorf("it measures %s in %s, and those before it %s in %s", p.Event, p.Unit, sum.Event, sum.Unit)
	}
	const sameRate = 50 // periods within a fiftieth of each other
	if p.Event != sum.Event || max(p.Period-sum.Period, sum.Period-p.Period) > sum.Period/sameRate {
		sum.Period = 0
		if sum.isCPU() { // a sample of the slower rate stands for more
			sum.Event = CPUTime
		}
	}
	if p.Every != sum.Every {
		if sum.CountsWaits() && max(p.Every, sum.Every) > 1 { // nothing would say how long each wait was
			s.dropTimes()
		}
		sum.Every = 0
	}
	return nil
}

func (s *Sum) addFacts(p *Profile) {
	sum := s.profile
	s.parts++
	if s.parts == 1 {
		s.title = p.Title
		sum.Title = p.Title
	} else {
		sum.Title = fmt.Sprintf("%s, and %d more", s.title, s.parts-1)
	}
	if !p.Start.IsZero() && (sum.Start.IsZero() || p.Start.Before(sum.Start)) {
		sum.Start = p.Start
		sum.StartTime = uint64(p.Start.UnixNano())
	}
	sum.Duration += p.Duration
	sum.Lost += p.Lost
	sum.Selected = sum.Selected || p.Selected
	sum.Inexact += p.Inexact
	sum.InexactValue += p.InexactValue
	sum.Unchecked = sum.Unchecked || p.Unchecked
	for _, warning := range p.Warnings {
		sum.Warn(warning)
	}
}

// addSamples returns where each has gone.
func (s *Sum) addSamples(p *Profile) []int32 {
	locations := make([]int32, len(p.Locations))
	for i := range p.Locations {
		locations[i] = s.location(p.Locations[i])
	}
	moved := make([]int32, len(p.Samples))
	labelled := map[labels.Set]labels.Set{}
	var path []int32
	for i, sample := range p.Samples {
		path = path[:0]
		for node := sample.Stack.Leaf; node != NoNode; node = p.Nodes[node].Caller {
			path = append(path, locations[p.Nodes[node].Location])
		}
		sample.Stack.Leaf = s.builder.Path(path)
		sample.Thread = s.builder.Thread(p.Threads[sample.Thread])
		if _, isKnown := labelled[sample.Labels]; !isKnown { // the others may be from another host
			labelled[sample.Labels] = p.AllLabels(sample.Labels)
		}
		sample.Labels = labelled[sample.Labels]
		moved[i] = s.builder.add(sample)
	}
	return moved
}

func (s *Sum) location(l Location) int32 {
	if l.Module != nil {
		module := *l.Module
		module.Symbols = nil
		if s.modules[module] == nil {
			s.modules[module] = &module
		}
		l.Module = s.modules[module]
	}
	index, _ := s.locations.Intern(s.profile, &l)
	return index
}

func (s *Sum) addTicks(p *Profile, moved []int32) {
	if len(p.Samples) > 0 && (!p.HasTimes() || p.Start.IsZero()) {
		s.dropTimes()
	}
	if s.builder.Timing == Untimed {
		return
	}
	s.profile.Grain = max(s.profile.Grain, p.Grain)
	for _, tick := range p.Timeline {
		tick.Time = uint64(p.WallTime(tick.Time).UnixNano())
		tick.Sample = moved[tick.Sample]
		s.builder.addTick(tick)
	}
}

func (s *Sum) dropTimes() {
	s.builder.Timing = Untimed
	s.profile.Timeline = nil
	s.profile.Grain = 0
}
