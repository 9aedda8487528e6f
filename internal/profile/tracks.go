package profile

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
		add(&p.Samples[tick.Sample], at, int64(tick.Count), tick.Value)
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
