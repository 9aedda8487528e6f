// Package cpuprofile writes V8's .cpuprofile format, which Chrome's tools and editors open.
//
// The format has one thread, and weighs a sample by the microseconds until the next. So threads
// follow one another, each under a frame that names it, and a value that is no time counts as
// that many microseconds.
package cpuprofile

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

type file struct {
	frames     *logical.Table[frame]
	tree       *logical.Tree
	start, end int64
	samples    []sample
}

type sample struct {
	node        int32
	delta, hits int64
}

// A frame's positions count from 0, and -1 is unknown.
type frame struct {
	Function string `json:"functionName"`
	Script   string `json:"scriptId"`
	URL      string `json:"url"`
	Line     int    `json:"lineNumber"`
	Column   int    `json:"columnNumber"`
}

func frameOf(f *logical.Function) frame {
	return frame{Function: terminal.ValidText(f.Name), Script: "0", URL: terminal.ValidText(f.File), Line: f.Line - 1, Column: -1}
}

// Write writes the profile.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	f := file{frames: logical.NewTable(logical.New(p, filter), frameOf), tree: logical.NewTree(len(p.Nodes))}
	f.layOut(p)
	out := bufio.NewWriterSize(w, 64<<10) // it keeps the first error for Flush
	_, _ = out.WriteString(`{"nodes":[`)
	f.writeNodes(out)
	fmt.Fprintf(out, `],"startTime":%d,"endTime":%d,"samples":[`, f.start, f.end)
	writeList(out, f.samples, func(s sample) int64 { return idOf(s.node) })
	_, _ = out.WriteString(`],"timeDeltas":[`)
	writeList(out, f.samples, func(s sample) int64 { return s.delta })
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

func (f *file) layOut(p *profile.Profile) {
	idle, perMicrosecond := f.tree.Leaf([]int32{f.frames.OfMarker("(idle)")}), int64(1)
	if p.Unit == "nanoseconds" {
		perMicrosecond = 1000
	}
	tracks := p.Tracks()
	if p.HasRealTimes() {
		f.start = int64(p.Timeline[0].Time) / perMicrosecond
		f.end = f.start
	}
	f.samples = make([]sample, 0, len(p.Samples)+len(tracks)+1)
	var path []int32
	for _, track := range tracks {
		origin, end := f.end, int64(0)
		path = path[:0]
		if len(tracks) > 1 {
			path = append(path, f.frames.OfMarker(track.Label()))
		}
		top := len(path)
		for _, span := range track.Spans {
			if gap := span.Start - end; gap > 0 {
				f.add(idle, origin+end/perMicrosecond, gap/max(p.Period, perMicrosecond))
			}
			path = f.frames.Path(path[:top], span.Stack)
			f.add(f.tree.Leaf(path), origin+span.Start/perMicrosecond, span.Count)
			end = span.End
		}
		f.add(idle, origin+end/perMicrosecond, 0)
	}
	f.add(idle, f.end, 0) // the lists must not be empty
}

func (f *file) add(node int32, at, hits int64) {
	f.samples, f.end = append(f.samples, sample{node, at - f.end, hits}), at
}

func idOf(node int32) int64 { return int64(node) + 1 }

func (f *file) writeNodes(out *bufio.Writer) {
	children := f.tree.Children()
	byNode := make([]int32, len(f.samples)) // far fewer than the nodes, if stacks share little
	for i := range byNode {
		byNode[i] = int32(i)
	}
	slices.SortFunc(byNode, func(a, b int32) int { return cmp.Compare(f.samples[a].node, f.samples[b].node) })
	// A few frames stand in most nodes.
	var recent [4096]struct {
		label int32
		text  []byte
	}
	text, _ := json.Marshal(frameOf(&logical.Function{Name: "(root)"})) // a frame always encodes
	for i, edge := range f.tree.Nodes {
		node := int32(i)
		if node != logical.Root {
			_ = out.WriteByte(',')
			known := &recent[int(edge.Label)%len(recent)]
			if known.text == nil || known.label != edge.Label {
				known.label = edge.Label
				known.text, _ = json.Marshal(f.frames.Value(edge.Label))
			}
			text = known.text
		}
		var hits int64
		for ; len(byNode) > 0 && f.samples[byNode[0]].node == node; byNode = byNode[1:] {
			hits += f.samples[byNode[0]].hits
		}
		head := strconv.AppendInt(append(out.AvailableBuffer(), `{"id":`...), idOf(node), 10)
		head = append(append(head, `,"callFrame":`...), text...)
		_, _ = out.Write(strconv.AppendInt(append(head, `,"hitCount":`...), hits, 10))
		if callees := children.Of(node); len(callees) > 0 {
			_, _ = out.WriteString(`,"children":[`)
			writeList(out, callees, idOf)
			_ = out.WriteByte(']')
		}
		_ = out.WriteByte('}')
	}
}

func writeList[T any](out *bufio.Writer, list []T, number func(T) int64) {
	for i, item := range list {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(strconv.AppendInt(out.AvailableBuffer(), number(item), 10))
	}
}
