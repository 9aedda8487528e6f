package profile

import (
	"cmp"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/stack"
)

// A Tick is one sample at its time.
type Tick struct {
	Time   uint64 // nanoseconds on the source's clock
	Value  int64
	Sample int32 // index into Profile.Samples of the sum that it is part of
}

// Ticks returns the timeline in order of time.
func (p *Profile) Ticks() []Tick {
	slices.SortStableFunc(p.Timeline, func(a, b Tick) int { return cmp.Compare(a.Time, b.Time) })
	return p.Timeline
}

// A placed is a location in one process.
type placed struct{ pid, location int32 }

type biasSince struct{ time, bias uint64 }

// NotePlaces remembers where the trace that was last interned lay in its process, if times are kept.
func (b *Builder) NotePlaces(pid int, time uint64, trace *stack.Trace) {
	if !b.KeepTimes {
		return
	}
	p := b.profile
	if p.biases == nil {
		p.biases = map[placed][]biasSince{}
	}
	for depth := range trace.Locations {
		key := placed{int32(pid), p.Nodes[b.lastPath[depth].node].Location}
		bias := trace.Locations[len(trace.Locations)-1-depth].Bias
		if history := p.biases[key]; len(history) == 0 || history[len(history)-1].bias != bias {
			p.biases[key] = append(history, biasSince{time, bias})
		}
	}
}

// StackAt is like Stack for a tick's stack. Its pcs are the process's own, where those are known.
func (p *Profile) StackAt(tick Tick, filter stack.Filter, scratch []stack.Frame) stack.Stack {
	frames := scratch[:0]
	sample := &p.Samples[tick.Sample]
	for node := sample.Stack.Leaf; node != NoNode; node = p.Nodes[node].Caller {
		index := p.Nodes[node].Location
		l := p.Locations[index]
		if history := p.biasesOf(int32(p.Threads[sample.Thread].PID), index); len(history) > 0 {
			later := sort.Search(len(history), func(i int) bool { return history[i].time > tick.Time })
			l.Bias = history[max(later-1, 0)].bias
			if l.PC.IsReturn() {
				l.PC = stack.ReturnAddress(l.PC.Addr() + l.Bias)
			} else {
				l.PC = stack.ExactPC(l.PC.Addr() + l.Bias)
			}
		}
		frames = l.AppendFrames(frames, l.Symbols)
	}
	return filter.Apply(stack.Stack{Frames: frames, End: sample.Stack.End})
}

func (p *Profile) biasesOf(pid, location int32) []biasSince {
	for _, other := range p.loadedWith[location] {
		if history := p.biases[placed{pid, other}]; len(history) > 0 {
			return history
		}
	}
	return p.biases[placed{pid, location}]
}

// A Span is one or more samples with the same stack, laid on an axis that has the profile's unit.
type Span struct {
	Start, End int64
	Count      int64
	Stack      StackID
}

// A Track is the spans of one thread, in order. They never overlap.
type Track struct {
	Thread
	Spans []Span
}

// HasRealTimes reports whether the axis of [Profile.Tracks] is the time since the first sample.
func (p *Profile) HasRealTimes() bool { return len(p.Timeline) > 0 && p.Unit == "nanoseconds" }

// Tracks lays the samples out by thread. Each span is as long as its value, so that totals stay
// exact, and starts at its time or else when the one before it ends.
func (p *Profile) Tracks() []Track {
	var tracks []Track
	trackOf := map[Thread]int{}
	sizes := p.spansByThread()
	add := func(sample *Sample, at, count, value int64) {
		thread := p.Threads[sample.Thread]
		i, ok := trackOf[thread]
		if !ok {
			i = len(tracks)
			trackOf[thread] = len(tracks)
			tracks = append(tracks, Track{Thread: thread, Spans: make([]Span, 0, sizes[sample.Thread])})
		} else {
			at = max(at, tracks[i].End())
		}
		tracks[i].Spans = append(tracks[i].Spans, Span{Start: at, End: at + max(value, 0), Count: count, Stack: sample.Stack})
	}
	for _, tick := range p.Ticks() {
		var at int64
		if p.HasRealTimes() {
			at = int64(tick.Time - p.Timeline[0].Time)
		}
		add(&p.Samples[tick.Sample], at, 1, tick.Value)
	}
	for i := 0; i < len(p.Samples) && len(p.Timeline) == 0; i++ {
		add(&p.Samples[i], 0, p.Samples[i].Count, p.Samples[i].Value)
	}
	return tracks
}

func (p *Profile) spansByThread() []int {
	counts := make([]int, len(p.Threads))
	for _, tick := range p.Timeline {
		counts[p.Samples[tick.Sample].Thread]++
	}
	for i := 0; i < len(p.Samples) && len(p.Timeline) == 0; i++ {
		counts[p.Samples[i].Thread]++
	}
	return counts
}

// End returns where the last span ends.
func (t *Track) End() int64 { return t.Spans[len(t.Spans)-1].End }
