// Package speedscope writes the JSON format of the speedscope viewer, with one profile for each thread.
package speedscope

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type file struct {
	Schema   string `json:"$schema"`
	Name     string `json:"name"`
	Exporter string `json:"exporter"`
	Shared   struct {
		Frames []frame `json:"frames"`
	} `json:"shared"`
	Profiles []thread `json:"profiles"`
}

type frame struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

type thread struct {
	Type    string    `json:"type"`
	Name    string    `json:"name"`
	Unit    string    `json:"unit"`
	Start   int64     `json:"startValue"`
	End     int64     `json:"endValue"`
	Events  []event   `json:"events,omitempty"`
	Samples [][]int32 `json:"samples,omitempty"`
	Weights []int64   `json:"weights,omitempty"`
	busy    int64
}

type event struct {
	Type  string `json:"type"`
	At    int64  `json:"at"`
	Frame int32  `json:"frame"`
}

// Write writes the threads, the busiest first.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	frames := logical.NewTable(logical.New(p, filter), func(f *logical.Function) frame {
		return frame{Name: terminal.ValidText(f.Name), File: terminal.ValidText(f.File), Line: f.Line}
	})
	f := file{Schema: "https://www.speedscope.app/file-format-schema.json", Name: terminal.ValidText(p.Title), Exporter: "truestack", Profiles: []thread{}}
	for _, track := range p.Tracks() {
		t := thread{Type: "sampled", Name: terminal.ValidText(track.Label()), Unit: "none", End: track.End()}
		if p.Unit == "nanoseconds" || p.Unit == "bytes" {
			t.Unit = p.Unit
		}
		for _, span := range track.Spans {
			t.busy += span.End - span.Start
			if !p.HasRealTimes() {
				t.Samples, t.Weights = append(t.Samples, frames.Path(nil, span.Stack)), append(t.Weights, span.End-span.Start)
			}
		}
		if p.HasRealTimes() { // only events can leave gaps
			t.Type, t.Events = "evented", events(track.Spans, frames)
		}
		f.Profiles = append(f.Profiles, t)
	}
	slices.SortStableFunc(f.Profiles, func(a, b thread) int { return cmp.Compare(b.busy, a.busy) })
	f.Shared.Frames = frames.Values
	return json.NewEncoder(w).Encode(f)
}

func events(spans []profile.Span, frames *logical.Table[frame]) (all []event) {
	var open, path []int32
	var end int64
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			all = append(all, event{"C", end, open[len(open)-1]})
		}
	}
	for _, span := range spans {
		path = frames.Path(path[:0], span.Stack)
		shared := 0
		for span.Start == end && shared < min(len(open), len(path)) && open[shared] == path[shared] {
			shared++
		}
		closeTo(shared)
		for _, frame := range path[shared:] {
			all, open = append(all, event{"O", span.Start, frame}), append(open, frame)
		}
		end = span.End
	}
	closeTo(0)
	return all
}
