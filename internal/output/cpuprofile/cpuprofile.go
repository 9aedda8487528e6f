// Package cpuprofile writes V8's .cpuprofile format, which Chrome's tools and editors open.
//
// The format has one thread, and weighs a sample by the microseconds until the next. So threads
// follow one another, each under a frame that names it, and a value that is no time counts as
// that many microseconds.
package cpuprofile

import (
	"encoding/json"
	"io"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type file struct {
	Nodes   []node  `json:"nodes"`
	Start   int64   `json:"startTime"`
	End     int64   `json:"endTime"`
	Samples []int   `json:"samples"`
	Deltas  []int64 `json:"timeDeltas"`

	ids map[edge]int
}

type node struct {
	ID       int   `json:"id"`
	Frame    frame `json:"callFrame"`
	Hits     int64 `json:"hitCount"`
	Children []int `json:"children,omitempty"`
}

// A frame's positions count from 0, and -1 is unknown.
type frame struct {
	Function string `json:"functionName"`
	Script   string `json:"scriptId"`
	URL      string `json:"url"`
	Line     int    `json:"lineNumber"`
	Column   int    `json:"columnNumber"`
}

type edge struct {
	parent int
	frame  frame
}

func named(name string) frame {
	return frame{Function: terminal.ValidText(name), Script: "0", Line: -1, Column: -1}
}

// Write writes the profile.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	frames := logical.NewTable(logical.New(p, filter), func(f *logical.Function) frame {
		result := named(f.Name)
		result.URL, result.Line = terminal.ValidText(f.File), f.Line-1
		return result
	})
	const root = 1
	f := file{Nodes: []node{{ID: root, Frame: named("(root)")}}, ids: map[edge]int{}}
	idle, perMicrosecond := f.child(root, named("(idle)")), int64(1)
	if p.Unit == "nanoseconds" {
		perMicrosecond = 1000
	}
	tracks := p.Tracks()
	if p.HasRealTimes() {
		f.Start = int64(p.Timeline[0].Time) / perMicrosecond
		f.End = f.Start
	}
	var path []int32
	for _, track := range tracks {
		top, origin, end := root, f.End, int64(0)
		if len(tracks) > 1 {
			top = f.child(root, named(track.Label()))
		}
		for _, span := range track.Spans {
			if gap := span.Start - end; gap > 0 {
				f.add(idle, origin+end/perMicrosecond, gap/max(p.Period, perMicrosecond))
			}
			id := top
			path = frames.Path(path[:0], span.Stack)
			for _, index := range path {
				id = f.child(id, frames.Values[index])
			}
			f.add(id, origin+span.Start/perMicrosecond, span.Count)
			end = span.End
		}
		f.add(idle, origin+end/perMicrosecond, 0)
	}
	f.add(idle, f.End, 0) // the lists must not be empty
	return json.NewEncoder(w).Encode(f)
}

func (f *file) child(parent int, of frame) int {
	id, ok := f.ids[edge{parent, of}]
	if !ok {
		id = len(f.Nodes) + 1
		f.ids[edge{parent, of}], f.Nodes = id, append(f.Nodes, node{ID: id, Frame: of})
		f.Nodes[parent-1].Children = append(f.Nodes[parent-1].Children, id)
	}
	return id
}

func (f *file) add(id int, at, hits int64) {
	f.Samples, f.Deltas, f.End = append(f.Samples, id), append(f.Deltas, at-f.End), at
	f.Nodes[id-1].Hits += hits
}
