// Package speedscope writes the JSON format of the speedscope viewer, with one profile for each thread.
package speedscope

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type frame struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// An encoder streams the file. Its writer keeps the first error for Flush.
type encoder struct {
	out     *bufio.Writer
	frames  *logical.Table[frame]
	started bool // the innermost open list has an item
}

// Write writes the threads, the busiest first. The frames come last, when all are known.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	e := encoder{out: bufio.NewWriterSize(w, 64<<10), frames: logical.NewTable(logical.New(p, filter), func(f *logical.Function) frame {
		return frame{Name: terminal.ValidText(f.Name), File: terminal.ValidText(f.File), Line: f.Line}
	})}
	fmt.Fprintf(e.out, `{"$schema":"https://www.speedscope.app/file-format-schema.json","name":%s,"exporter":"truestack",`, quote(p.Title))
	e.list(`"profiles":`, func() {
		for _, track := range busiestFirst(p.Tracks()) {
			e.item(nil)
			e.thread(p, track)
		}
	})
	e.list(`,"shared":{"frames":`, func() {
		for i := range e.frames.Len() {
			text, _ := json.Marshal(e.frames.Value(int32(i))) // a frame always encodes
			e.item(text)
		}
	})
	_, _ = e.out.WriteString("}}\n")
	return e.out.Flush()
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(terminal.ValidText(text)) // a string always encodes
	return quoted
}

func busiestFirst(tracks []profile.Track) []profile.Track {
	busy := map[profile.Thread]int64{}
	for _, track := range tracks {
		var sum int64
		for _, span := range track.Spans {
			sum += span.End - span.Start
		}
		busy[track.Thread] = sum
	}
	slices.SortStableFunc(tracks, func(a, b profile.Track) int { return cmp.Compare(busy[b.Thread], busy[a.Thread]) })
	return tracks
}

func (e *encoder) list(before string, items func()) {
	_, _ = e.out.WriteString(before)
	_ = e.out.WriteByte('[')
	e.started = false
	items()
	e.started = true
	_ = e.out.WriteByte(']')
}

// item starts an item of a list.
func (e *encoder) item(text []byte) {
	if e.started {
		_ = e.out.WriteByte(',')
	}
	e.started = true
	_, _ = e.out.Write(text)
}

func (e *encoder) number(n int64) {
	e.item(nil)
	_, _ = e.out.Write(strconv.AppendInt(e.out.AvailableBuffer(), n, 10))
}

func (e *encoder) thread(p *profile.Profile, track profile.Track) {
	kind, unit := "sampled", "none"
	if p.HasRealTimes() { // only events can leave gaps
		kind = "evented"
	}
	if p.Unit == "nanoseconds" || p.Unit == "bytes" {
		unit = p.Unit
	}
	fmt.Fprintf(e.out, `{"type":%q,"name":%s,"unit":%q,"startValue":0,"endValue":%d,`, kind, quote(track.Label()), unit, track.End())
	if p.HasRealTimes() {
		e.list(`"events":`, func() { e.events(track.Spans) })
	} else {
		e.list(`"samples":`, func() { e.samples(track.Spans) })
		e.list(`,"weights":`, func() {
			for _, span := range track.Spans {
				e.number(span.End - span.Start)
			}
		})
	}
	_ = e.out.WriteByte('}')
}

func (e *encoder) samples(spans []profile.Span) {
	var path []int32
	for _, span := range spans {
		path = e.frames.Path(path[:0], span.Stack)
		e.item(nil)
		e.list("", func() {
			for _, frame := range path {
				e.number(int64(frame))
			}
		})
	}
}

func (e *encoder) event(kind byte, at int64, frame int32) {
	e.item(nil)
	text := append(append(e.out.AvailableBuffer(), `{"type":"`...), kind)
	text = strconv.AppendInt(append(text, `","at":`...), at, 10)
	text = strconv.AppendInt(append(text, `,"frame":`...), int64(frame), 10)
	_, _ = e.out.Write(append(text, '}'))
}

func (e *encoder) events(spans []profile.Span) {
	var open, path []int32
	var end int64
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			e.event('C', end, open[len(open)-1])
		}
	}
	for _, span := range spans {
		path = e.frames.Path(path[:0], span.Stack)
		shared := 0
		for span.Start == end && shared < min(len(open), len(path)) && open[shared] == path[shared] {
			shared++
		}
		closeTo(shared)
		for _, frame := range path[shared:] {
			e.event('O', span.Start, frame)
			open = append(open, frame)
		}
		end = span.End
	}
	closeTo(0)
}
