package profile

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A Timing says how much of a timeline to keep.
type Timing uint8

// The timings, from the cheapest.
const (
	Untimed      Timing = iota
	BoundedTimes        // past MaxTicks, samples with one stack that are near in time share a tick
	AllTimes            // each sample has its tick, and its frames their addresses in the process
)

// MaxTicks is how many ticks a bounded timeline has, beside one for each distinct stack.
const MaxTicks = 1 << 20

// A Tick is one sample at its time, or several within the profile's Grain of that.
type Tick struct {
	Time   uint64 // nanoseconds on the source's clock
	Value  int64
	Sample int32 // index into Profile.Samples of the sum that it is part of
	Count  int32
}

// Ticks returns the timeline in order of time.
func (p *Profile) Ticks() []Tick {
	if slices.IsSortedFunc(p.Timeline, func(a, b Tick) int { return cmp.Compare(a.Time, b.Time) }) {
		return p.Timeline
	}
	slices.SortFunc(p.Timeline, func(a, b Tick) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return cmp.Compare(a.Sample, b.Sample)
	})
	return p.Timeline
}

// HasTimes reports whether the timeline accounts for all of the samples.
func (p *Profile) HasTimes() bool {
	count, value := p.Total()
	for _, tick := range p.Timeline {
		count -= int64(tick.Count)
		value -= tick.Value
	}
	return len(p.Timeline) > 0 && count == 0 && value == 0
}

// WallTime returns the time of day of a moment on the ticks' clock. It means nothing without a Start.
func (p *Profile) WallTime(at uint64) time.Time { return p.Start.Add(time.Duration(at - p.StartTime)) }

// CountsWaits reports whether a tick's value is a length of time that begins with the tick.
func (p *Profile) CountsWaits() bool {
	return (p.Event == "offcpu" || p.Event == "wall") && p.Unit == "nanoseconds"
}

// Extent returns when the first tick begins and the last ends. There must be one.
func (p *Profile) Extent() (first, last uint64) {
	for _, tick := range p.Ticks() {
		last = max(last, tick.Time+p.Length(tick))
	}
	return p.Timeline[0].Time, last
}

// Length returns for how many nanoseconds a tick's wait has lasted, or 0 if it is not one wait.
func (p *Profile) Length(tick Tick) uint64 {
	if !p.CountsWaits() || tick.Count != 1 || tick.Value < 0 {
		return 0
	}
	return uint64(tick.Value / max(p.Every, 1))
}

// WithBoundedTimes returns the profile itself, or else a twin with a coarser timeline.
func (p *Profile) WithBoundedTimes() *Profile {
	if len(p.Timeline) <= MaxTicks+len(p.Samples) {
		return p
	}
	twin := *p
	twin.Timeline = slices.Clone(p.Ticks())
	twin.coarsen()
	return &twin
}

// coarsen doubles the grain until half of the room is free.
func (p *Profile) coarsen() {
	p.Grain = max(p.Grain, time.Millisecond)
	p.joinTicks()
	for len(p.Timeline) > MaxTicks/2+len(p.Samples) && p.Grain < math.MaxInt64/2 {
		p.Grain *= 2
		p.joinTicks()
	}
}

// joinTicks leaves a long wait alone, since it would no longer say when it ends.
func (p *Profile) joinTicks() {
	const none = -1
	grain := uint64(p.Grain)
	latest := slices.Repeat([]int32{none}, len(p.Samples)) // of each sample's ticks that others may join
	kept := p.Timeline[:0]
	for _, tick := range p.Ticks() {
		if p.Length(tick) > grain {
			kept = append(kept, tick)
			continue
		}
		if i := latest[tick.Sample]; i != none && kept[i].Time/grain == tick.Time/grain && tick.Count <= math.MaxInt32-kept[i].Count {
			kept[i].Count += tick.Count
			kept[i].Value += tick.Value
			continue
		}
		latest[tick.Sample] = int32(len(kept))
		kept = append(kept, tick)
	}
	p.Timeline = kept
}

// KeepWindow drops what lies before one time on the ticks' clock, and from another on. Of a wait, the
// part within them stays.
func (p *Profile) KeepWindow(from, to uint64) {
	for i := range p.Samples {
		p.Samples[i].Count = 0
		p.Samples[i].Value = 0
	}
	end := p.StartTime + uint64(p.Duration)
	p.keepTicks(func(tick *Tick) bool {
		end = max(end, tick.Time)
		if !p.clip(tick, from, to) {
			return false
		}
		p.Samples[tick.Sample].Count += int64(tick.Count)
		p.Samples[tick.Sample].Value += tick.Value
		return true
	})
	p.KeepSamples(func(s *Sample) bool { return s.Count > 0 })
	if !p.Start.IsZero() {
		p.Start = p.WallTime(from)
	}
	p.StartTime = from
	p.Duration = min(p.Duration, time.Duration(max(min(to, end), from)-from))
}

// clip reports whether any of a tick is left.
func (p *Profile) clip(tick *Tick, from, to uint64) bool {
	length := p.Length(*tick)
	if length == 0 {
		return from <= tick.Time && tick.Time < to
	}
	start, end := max(tick.Time, from), min(tick.Time+length, to)
	if start >= end {
		return false
	}
	tick.Time = start
	tick.Value -= int64(length-(end-start)) * max(p.Every, 1)
	return true
}

// keepTicks lets keep change a tick, as long as their order stays.
func (p *Profile) keepTicks(keep func(*Tick) bool) {
	if len(p.Timeline) == 0 {
		return
	}
	first := p.Ticks()[0].Time
	kept := p.Timeline[:0]
	for i := range p.Timeline {
		if keep(&p.Timeline[i]) {
			kept = append(kept, p.Timeline[i])
		}
	}
	p.Timeline = kept
	if len(kept) > 0 {
		p.Skipped += time.Duration(kept[0].Time - first)
	}
}
